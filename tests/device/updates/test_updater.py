import contextlib
import hashlib
import io
import json
import shutil

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dolor.core.bundle import signing
from dolor.core.bundle.codec import load_bundle
from dolor.core.errors import InputError
from dolor.core.records import Tick
from dolor.demo.simulation.patient import SimulatedPatient
from dolor.device.updates import store
from dolor.device.updates.drop import DropFolders
from dolor.device.updates.install import install
from dolor.device.updates.transfer import BundleDownload
from dolor.protocol.messages import Admit, Discharge
from dolor.protocol.models import Layer, Model, State
from dolor.protocol.orders import Chunk, Offer, Order, RollBack, decode_order
from tests.support.broker import wait_until
from tests.support.updating import ALWAYS, NEVER, Device, Service, altered, make_bundle, run, stump


@pytest.fixture(scope="module")
def flashed(tmp_path_factory):
    """A bed on ward-2 with its baseline learned."""
    device = Device(tmp_path_factory.mktemp("flashed"))
    device.flash(make_bundle(2))
    with Service(device) as service:
        service.play(201)
    return device


@pytest.fixture
def device(flashed, tmp_path):
    shutil.copytree(flashed.folder, tmp_path, dirs_exist_ok=True)
    return Device(tmp_path)


@pytest.fixture
def service(device):
    with Service(device) as running:
        yield running.play(8)


def models_seen(service: Service) -> list[str]:
    return list(dict.fromkeys(assessment.model for assessment in service.assessments))


def assert_no_gap(service: Service, from_s: int = 8) -> None:
    assert [each.time for each in service.assessments] == list(range(1, service.time_s + 1))
    assert {each.state for each in service.assessments[from_s:]} <= {"no_signs", "pain_signs"}


def break_heads(bundle, answer=lambda inputs: 1 / 0) -> None:
    for head in bundle.heads:
        head.classifier.probabilities = answer


def crash(device: Device) -> str:
    with contextlib.suppress(MemoryError), Service(device) as service:
        service.play(2)
        raise MemoryError
    return service.model


def test_a_good_model_runs_in_shadow_then_takes_over_with_no_gap(device, service):
    device.install(make_bundle(3))
    assert service.play(9).model == "ward-2"
    assert service.play(3).model == "ward-3"
    service.play(20, pain=True)
    assert_no_gap(service)
    assert models_seen(service) == ["ward-2", "ward-3"]
    assert [alert.model for alert in service.raised("pain")] == ["ward-3"]
    assert (device.state.previous.label, device.state.on_probation) == ("ward-2", True)
    assert not service.raised("technical")


def test_promotion_waits_for_the_end_of_an_episode(device, service):
    service.play(20, pain=True)
    device.install(make_bundle(3), "now")
    service.play(20, pain=True).play(40)
    assert {each.model for each in service.assessments if each.in_episode} == {"ward-2"}
    assert service.model == "ward-3"


def test_a_model_that_cries_wolf_is_silent_and_held_until_an_order(device, service):
    device.install(make_bundle(3, stump(split=ALWAYS)))
    assert "--skip-shadow" in device.model("promote").output
    service.play(45)
    assert (service.model, service.raised("pain")) == ("ward-2", [])
    shown = device.model("status").output
    assert "1 would-be alerts against 0" in shown and "held: the models disagree" in shown
    assert device.model("promote").exit_code == 0
    assert service.play(1).model == "ward-3"


def test_a_model_that_never_alerts_is_held_and_its_run_outlasts_a_restart(device):
    device = Device(device.folder, shadow_s=100, max_disagreement=1)
    device.install(make_bundle(3, stump(split=NEVER)))
    for _ in range(2):
        with Service(device) as service:
            service.play(10).play(15, pain=True).play(40)
    assert service.model == "ward-2"
    assert "the alert rate collapses: 0 against" in device.state.candidate.concern


REFUSED = {
    "version 1 is older": lambda: make_bundle(1, name="other"),
    "another bundle called ward-2": lambda: make_bundle(2, stump(split=0.2)),
    r"could not alert on this bed's sensors \(emg\): it alerts on eda": lambda: make_bundle(
        3, stump("eda"), stump(can_alert=False)
    ),
    "fails its test vectors": lambda: altered(
        make_bundle(3), {"heads/emg/threshold.npy": np.full(3, 9.0)}
    ),
    "cycle": lambda: altered(make_bundle(3), {"heads/emg/children.npy": np.eye(3, 2, dtype=int)}),
    "wrong feature schema": lambda: altered(make_bundle(3), feature_schema=0),
    "patient of bed bed9": lambda: make_bundle(3, personal_bed="bed9"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_leaves_the_running_model_untouched(device, service, cause):
    before = sorted(device.store.folder.iterdir())
    with pytest.raises(InputError, match=cause):
        device.install(REFUSED[cause](), "now")
    assert service.play(3).model == "ward-2"
    assert (device.state.candidate, device.state.last.result) == (None, "refused")
    assert sorted(device.store.folder.iterdir()) == before


@pytest.mark.parametrize("budget", ["max_memory_mib", "max_cpu_share"])
def test_a_model_over_budget_is_refused(device, budget):
    with pytest.raises(InputError, match=f"over this bed's {budget}"):
        Device(device.folder, **{budget: 1e-9}).install(make_bundle(3))


def test_the_command_line_installs_promotes_and_rolls_back(device, service):
    path = device.folder / "new.dolor"
    path.write_bytes(make_bundle(3))
    assert device.model("install", path).exit_code == 2
    path.write_bytes(device.signed(make_bundle(3)))
    assert "MiB" in run("dolor", "verify", path, "--config", device.config_path).output
    assert device.model("install", path, "--hold").exit_code == 0
    assert service.play(15).model == "ward-2"
    assert device.model("promote").exit_code == 0
    assert service.play(1).play(20, pain=True).model == "ward-3" and service.bed.monitor.in_episode
    assert device.model("rollback").exit_code == 0
    assert service.play(1, pain=True).model == "ward-2" and service.bed.monitor.in_episode
    assert_no_gap(service)
    assert json.loads(device.model("status", "--json").output)["running"] == "ward-2"
    assert "rolled back" in device.model("install", path).output
    assert device.model("install", path, "--allow-older").exit_code == 0
    assert device.model("discard").exit_code == 0
    assert device.model("rollback").exit_code == 0
    assert service.play(1).model == load_bundle().label
    assert device.model("rollback").exit_code == 2
    assert not list(device.store.folder.glob("*.dolor"))


def test_a_partial_bundle_keeps_the_head_that_alerts(device, service):
    for version in (3, 4):
        skin = make_bundle(version, stump("eda", can_alert=False), name="skin", partial=True)
        device.install(skin, "now")
        assert service.play(2).model == f"ward-2+skin-{version}"
    assert service.play(20, pain=True).raised("pain")[0].model == "ward-2+skin-4"


@pytest.mark.parametrize("answer", [lambda inputs: 1 / 0, lambda inputs: np.full(2, np.nan)])
def test_a_model_that_fails_is_rolled_back_within_the_same_second(device, service, answer):
    device.install(make_bundle(3), "now")
    break_heads(service.play(3).bed.monitor.bundle, answer)
    assert service.play(1).assessments[-1].model == "ward-2"
    assert device.state.last.result == "rolled_back"
    assert "ward-3 failed" in service.play(1).raised("technical")[0].reason
    assert not service.play(65).bed.alarms
    assert_no_gap(service)


def test_a_full_disk_stops_promotion_but_not_rollback(device, service, monkeypatch):
    device.install(make_bundle(3), "now")
    service.play(2)
    device.install(make_bundle(4), "now")

    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(store, "write_atomically", no_space)
    assert service.play(3).model == "ward-3"
    break_heads(service.bed.monitor.bundle)
    assert service.play(3).model == "ward-2"
    assert_no_gap(service)


def test_a_model_that_fails_in_shadow_is_dropped_unheard(device, service):
    device.install(make_bundle(3))
    break_heads(service.play(2).bed.shadow.monitor.bundle)
    assert service.play(15).model == "ward-2"
    assert "failed in shadow" in device.state.last.reason and not service.raised("technical")
    assert_no_gap(service)


def test_a_crash_loop_drops_the_candidate_then_rolls_back_but_spares_a_proven_model(device):
    device.flash(make_bundle(3))
    device.install(make_bundle(4))
    assert [crash(device) for _ in range(4)] == ["ward-3"] * 4
    assert device.state.candidate is None
    assert [crash(device) for _ in range(8)] == ["ward-3"] * 2 + ["ward-2"] * 6


def test_clean_restarts_are_no_crash_loop(device):
    device.flash(make_bundle(3))
    for _ in range(5):
        with Service(device) as service:
            assert service.model == "ward-3"


def test_a_decayed_file_brings_a_stand_in_and_an_alarm_until_it_is_mended(device):
    device.flash(make_bundle(3))
    stored = device.store.folder / f"{device.state.active.digest}.dolor"
    stored.write_bytes(b"X" + stored.read_bytes()[1:])
    with Service(device) as service:
        assert service.play(2).model == "ward-2"
        assert "ward-2 stands in" in service.raised("technical")[0].reason
        device.install(make_bundle(3))
        assert service.play(2).model == "ward-3" and not service.bed.alarms


@pytest.mark.parametrize("content", [b"\0\0", b'{"version": 2}'])
def test_an_unreadable_state_brings_the_default_and_an_alarm(device, content):
    (device.store.folder / "state.json").write_bytes(content)
    with Service(device) as service:
        assert service.play(2).model == load_bundle().label
        assert service.raised("technical")[0].cause == "model"


def test_keys_rotate_and_a_withdrawn_key_loads_nothing(device):
    signing.generate_key(second := device.key.with_name("second"))
    install(
        Device(device.folder, key=second).signed(make_bundle(2)), "", device.store, device.config
    )
    device.key.with_suffix(".pub").unlink()
    assert crash(device) == "ward-2"
    with pytest.raises(InputError, match="not trusted"):
        device.install(make_bundle(3))
    second.with_suffix(".pub").unlink()
    assert crash(device) == load_bundle().label


def test_a_dropped_file_is_taken_once_and_only_when_whole(device):
    content, folders = device.signed(make_bundle(3)), DropFolders(device.store, device.config)
    (device.drop / "._NEW.DOLOR").write_bytes(b"what macOS leaves")
    for length in (100, 200, len(content)):
        (device.drop / "NEW.DOLOR").write_bytes(content[:length])
        folders.scan()
    assert device.state.last.result == "promoted"
    folders.scan()
    assert device.state.candidate.model.label == "ward-3"
    device.model("discard")
    after_a_restart = DropFolders(device.store, device.config)
    after_a_restart.scan(), after_a_restart.scan()
    assert device.state.last.result == "discarded"


@pytest.mark.parametrize("command", [Discharge(by="nurse"), Admit(by="nurse")])
def test_a_personal_model_goes_with_its_patient(device, service, command):
    own = {"name": "personal", "personal_bed": "bed1", "personal_stay": service.bed.monitor.stay}
    personal = [make_bundle(n, **own) for n in (1, 9, 10, 11)]
    for content in personal[:2]:
        device.install(content, "now")
        service.play(2)
    device.install(personal[2], "hold")
    assert service.play(1).model == "personal-9"
    service.tell(command)
    assert service.play(1).assessments[-1].score is None
    assert service.play(1).assessments[-1].model == "ward-2"
    assert [path.stem for path in device.store.folder.glob("*.dolor")] == [
        signing.digest_of(make_bundle(2))
    ]
    for content in (personal[0], personal[3]):  # the last comes too late to have been seen
        with pytest.raises(InputError, match="discharged"):
            device.install(content, allow_older=True)
    stay = service.bed.status().stay
    device.install(make_bundle(1, name="personal", personal_bed="bed1", personal_stay=stay))
    assert device.state.highest_version == 2 and not service.raised("technical")


def test_the_running_service_takes_a_dropped_personal_model_off_the_card(device, service):
    path = device.drop / "personal.dolor"
    own = {"name": "personal", "personal_bed": "bed1", "personal_stay": service.bed.monitor.stay}
    path.write_bytes(device.signed(make_bundle(3, **own)))
    wait_until(lambda: not path.exists())
    assert service.play(12).model == "personal-3"


def test_a_new_face_model_warms_up_in_shadow_and_leaves_no_gap(tmp_path):
    face_model = load_bundle().face_model
    buffer = io.BytesIO()
    np.savez(buffer, **np.load(io.BytesIO(face_model["shape.npz"])), note=1)
    device = Device(tmp_path, tables='[camera]\nkind = "simulated"\n', max_cpu_share=100)
    head = stump("face", NEVER)
    device.flash(make_bundle(2, head, face_model=face_model))
    other = make_bundle(3, head, face_model=face_model | {"shape.npz": buffer.getvalue()})
    with Service(device) as service:
        for sample in SimulatedPatient(script=[("calm", 60)], signals=False).samples(76):
            service.messages += service.step(sample)
            if sample == Tick(32):
                device.install(other, "now")
            elif sample == Tick(68):
                service.time_s = 68
                assert_no_gap(service, from_s=31)
                assert models_seen(service) == ["ward-2", "ward-3"]
                device.model("rollback")
    # The earlier baseline came back with its model, so only one window had to fill.
    assert (service.assessments[-1].model, service.assessments[-1].state) == ("ward-2", "no_signs")


def test_a_transfer_resumes_after_a_restart_and_ignores_stray_pieces(device):
    content = device.signed(make_bundle(3))
    sha256 = hashlib.sha256(content).hexdigest()
    download = BundleDownload(device.store, device.config, lambda: None)
    download.obey(Chunk(sha256, 0, b"before any offer"))
    download.obey(Offer("a", sha256, len(content)))
    for offset in (0, 0, 900):
        download.obey(Chunk(sha256, offset, content[offset : offset + 500]))
    download = BundleDownload(device.store, device.config, lambda: None)
    download.obey(Offer("b", sha256, len(content)))
    assert download.progress.received == 500
    download.obey(Chunk(sha256, 500, content[500:-1] + b"?"))
    assert "damaged on the way" in download.progress.reason
    download.obey(Offer("c", sha256, len(content)))
    download.obey(Chunk(sha256, 0, content))
    assert (download.progress.phase, device.state.candidate.promotion) == ("accepted", "hold")
    assert not list(device.store.folder.glob("*.incoming"))


def test_a_repeated_rollback_order_goes_back_one_step(device):
    device.flash(make_bundle(3))
    order = RollBack(device.state.active.digest)
    for _ in range(2):
        BundleDownload(device.store, device.config, lambda: None).obey(order)
    assert device.state.active.label == "ward-2"


ORDERS = [Offer("a", "0" * 64, 10), Chunk("0" * 64, 0, b"data"), RollBack("f" * 64)]


@settings(max_examples=500)
@given(st.sampled_from(ORDERS), st.integers(0, 150), st.integers(0, 8), st.binary(max_size=8))
def test_fuzzed_orders(order, start, length, other):
    payload = bytearray(msgspec.json.encode(order))
    payload[start : start + length] = other
    try:
        assert isinstance(decode_order(bytes(payload)), Order)
    except ValueError as error:
        assert str(error).isprintable()


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["generic", "personal", "promote", "back", "start", "stay"])))
def test_no_sequence_of_changes_keeps_a_past_patients_model(steps):
    state, current = State(stay=""), set()
    for number, step in enumerate(steps):
        highest = state.highest_version
        if step in ("generic", "personal"):
            state.stage(
                Model((Layer(str(number), "", number, personal=step == "personal"),)), "now"
            )
            current.add(str(number))
        elif step == "promote" and state.candidate:
            state.promote(state.active)
        elif step == "back" and state.active.layers:
            state.roll_back("")
        elif step == "start":
            state.count_start()
        elif step == "stay":
            state.begin_stay(str(number))
            current.clear()
        assert {layer.digest for layer in state.layers() if layer.personal} <= current
        assert state.highest_version >= highest and not state.active_generic().personal
