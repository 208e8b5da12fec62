"""A candidate must show that it can alert, since a calm patient never asks it to."""

import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from dolor.core.bundle.codec import bare_bundle, load_bundle
from dolor.core.errors import InputError
from dolor.core.heads.head import Head, HeadSpec
from dolor.core.heads.histogram import HistogramRule
from dolor.core.heads.kernel import KernelMachine
from dolor.device.updates.alerting import check_reach, doubt_about
from dolor.protocol.messages import Discharge
from tests.support.updating import ALWAYS, NEVER, Device, Service, make_bundle, run, stump

BEYOND_THE_SIMULATION = 5.0  # of emg.active_share


@pytest.fixture
def device(tmp_path):
    made = Device(tmp_path)
    made.flash(make_bundle(2))
    return made


def with_spec(head: Head, **changes) -> Head:
    return Head(msgspec.structs.replace(head.spec, **changes), head.classifier)


def test_a_model_that_misses_known_pain_does_not_take_over_beside_a_calm_patient(device):
    device.install(make_bundle(3, stump(split=NEVER)))
    assert "has not shown that it can alert" in device.model("status").output
    with Service(device) as service:
        assert service.play(80).model == "ward-2"
    assert device.state.candidate.prospect.startswith("held: it has not shown that it can alert")


@pytest.mark.parametrize("change", [{"threshold": 0.95}, {"calibration": (0.0, -1.0)}])
def test_a_model_that_no_input_can_bring_to_its_threshold_is_refused(device, change):
    content = make_bundle(3, with_spec(stump(), **change))
    with pytest.raises(InputError, match="can never alert"):
        device.install(content)
    (path := device.folder / "new.dolor").write_bytes(device.signed(content))
    assert "can never alert" in run("dolor", "verify", path, "--trust", f"{device.key}.pub").output


def test_the_packaged_model_alerts_on_the_simulated_face_and_a_numbed_one_does_not():
    bundle = load_bundle()
    check_reach(bundle.heads)
    assert doubt_about(bundle, ("face", "eda")) is None
    numbed = tuple(with_spec(head, calibration=(1.0, -30.0)) for head in bundle.heads)
    assert "misses known pain on face" in doubt_about(replace(bundle, heads=numbed), ("face",))


def test_each_sensor_must_be_able_to_alert_alone():
    heads = stump("emg", ALWAYS), stump("eda", NEVER)
    assert doubt_about(bare_bundle(heads), ("eda", "emg")).endswith("on eda")


@pytest.mark.parametrize(("found", "shown"), [(2, True), (1, False)])
def test_stored_examples_speak_for_a_model_that_the_simulation_does_not_move(found, shown):
    head = stump(split=BEYOND_THE_SIMULATION)
    assert doubt_about(bare_bundle([head]), ("emg",))
    head.classifier.arrays["pain_examples"] = np.array([[6.0]] * found + [[0.0]] * (16 - found))
    assert (doubt_about(bare_bundle([head]), ("emg",)) is None) == shown


def test_kernel_and_histogram_heads_of_any_age_hold_their_own_examples():
    far = 10 * BEYOND_THE_SIMULATION
    support = {"scale": [far], "support": [[0], [1]], "coefficients": [-5, 5]}
    references = {"references": [[0], [far]], "weights": [1], "thresholds": [1, 2]}
    for kind, build, arrays, levels in (
        ("kernel", KernelMachine, {**support, "constants": [0, 2, 4]}, (0, 1)),
        ("histogram", HistogramRule, references, (0, 0, 1)),
    ):
        spec = HeadSpec("emg", ("emg",), ("emg.active_share",), 0.5, True, kind, levels=levels)
        head = Head(spec, build({k: np.array(v, float) for k, v in arrays.items()}, 1))
        assert doubt_about(bare_bundle([head]), ("emg",)) is None
        assert doubt_about(bare_bundle([with_spec(head, calibration=(-1.0, -20.0))]), ("emg",))


def test_a_candidate_stored_before_the_trial_waits_until_it_alerts_beside_the_bed(device):
    device.install(make_bundle(3))
    path = device.store.folder / "state.json"
    stored = json.loads(path.read_text())
    del stored["candidate"]["doubt"], stored["candidate"]["shadow"]["disagreements"]
    path.write_text(json.dumps(stored))
    with Service(device) as service:
        assert service.play(60).model == "ward-2" and device.state.candidate.concern
        service.play(20, pain=True).play(5)
    assert device.state.candidate.prospect == "waits for an order"


def test_the_times_of_disagreement_are_kept_until_the_discharge(device):
    device.install(make_bundle(3, stump(split=NEVER)), "hold")
    with Service(device) as service:
        service.play(50).play(12, pain=True).play(30).play(12, pain=True).play(45)
        spells = device.state.candidate.shadow.disagreements
        assert [spell.signs_by for spell in spells] == ["current", "current"]
        assert sum(spell.seconds for spell in spells) == device.state.candidate.shadow.disagreed_s
        assert device.model("status").output.count("only the current model saw") == 2
        service.tell(Discharge(by="nurse"))
        service.play(2)
    assert device.state.candidate.shadow.disagreements == ()
