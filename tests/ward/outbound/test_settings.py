import pytest

from dolor.core.errors import InputError
from dolor_ward.settings import load_ward_config
from tests.support.outbound import tables


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        (tables("notify", {"url": "nonsense://s3cret"}), "not an address that Apprise knows"),
        (tables("notify", {"url": "json://127.0.0.1/s3cret", "after_s": -1}), "after_s"),
        (
            tables("beds", {"bed1": "Bed 1"})
            + tables("notify", {"url": "json://127.0.0.1/s3cret", "beds": ["Bed1"]}),
            "Bed1 is not in",
        ),
        (tables("fhir", {"url": "http://fhir.example.org/s3cret"}), "use https://"),
        (tables("heartbeat", {"url": "http://127.0.0.1:s3cret/"}), "url is http"),
        (tables("hl7", {"host": "127.0.0.1", "ca_file": "ca.pem"}), "need tls = true"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(tmp_path, toml, cause, caplog):
    (tmp_path / "ward.toml").write_text(toml)
    with pytest.raises(InputError, match=cause) as raised:
        load_ward_config(tmp_path / "ward.toml")
    assert "s3cret" not in f"{raised.value}{caplog.text}"


@pytest.mark.parametrize(
    ("server", "link"),
    [
        ({}, "http://127.0.0.1:8470"),
        ({"public_url": "https://ward.example.org/"}, "https://ward.example.org"),
    ],
)
def test_links_lead_to_the_wards_public_address(tmp_path, server, link):
    (tmp_path / "ward.toml").write_text(tables("server", server))
    assert load_ward_config(tmp_path / "ward.toml").server.link == link
