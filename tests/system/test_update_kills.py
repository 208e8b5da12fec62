import itertools
import multiprocessing
import shutil
import signal

import pytest

from tests.support import killing
from tests.support.updating import Device, Service, make_bundle


def before(stage: str, device: Device) -> None:
    device.flash(make_bundle(1, name="first"))
    device.flash(make_bundle(2))
    if stage == "promote":
        device.install(make_bundle(3))
    elif stage == "roll_back":
        device.flash(make_bundle(3))
    elif stage == "discharge":
        device.flash(make_bundle(3, name="personal", personal_bed="bed1"))


@pytest.mark.parametrize(
    ("stage", "old", "new"),
    [
        ("receive", "ward-2", "ward-2"),
        ("promote", "ward-2", "ward-3"),
        ("roll_back", "ward-3", "ward-2"),
        ("discharge", "personal-3", "ward-2"),
    ],
)
def test_a_kill_at_any_step_leaves_a_whole_model_and_the_update_can_finish(
    tmp_path, stage, old, new
):
    before(stage, Device(tmp_path / "start"))
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([killing.__name__])
    came_back_on = []
    for step in itertools.count():
        device = Device(shutil.copytree(tmp_path / "start", tmp_path / str(step)))
        process = processes.Process(
            target=killing.run_until_killed, args=(stage, device.folder, step)
        )
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)

        with Service(device) as service:
            came_back_on.append(service.model)
            assert service.play(1).assessments and not service.raised("technical")
        state = device.state
        for model in state.models():
            assert device.store.load(model).label == model.label
        stored = {path.stem for path in device.store.folder.glob("*.dolor")}
        assert stored == {layer.digest for layer in state.layers()}

        getattr(killing, stage)(device)
        assert device.state.active.label == new
        assert stage != "receive" or device.state.candidate.model.label == "ward-3"
        if process.exitcode == 0:
            break
    assert step >= 5
    assert [label for label, _ in itertools.groupby(came_back_on)] == list({old: 0, new: 0})
