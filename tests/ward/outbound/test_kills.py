from tests.support import ordeal


def test_through_kills_and_failing_receivers_every_event_arrives_under_one_id(tmp_path, broker):
    for name, tally in ordeal.run(tmp_path, broker, kills=6).items():
        assert tally.expected >= 12
        assert (name, tally.missing, tally.doubled) == (name, 0, 0)
