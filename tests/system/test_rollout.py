"""Rollouts to real agents through a real Mosquitto, with TLS and the shipped access rules."""

import re
import shlex
from pathlib import Path

import pytest

from dolor.core.bundle.codec import load_bundle
from dolor.version import __version__
from tests.support.agents import Agents, results_of
from tests.support.broker import wait_until
from tests.support.miniatures import make_plain
from tests.support.updating import ALWAYS, make_bundle, run, stump

MANUAL = Path(__file__).parents[2] / "docs" / "training.md"


@pytest.fixture
def agents(tmp_path, secure_broker):
    with Agents(tmp_path, secure_broker) as running:
        yield running


def stages(results: dict) -> dict[str, str]:
    return {bed: result["stage"] for bed, result in results.items()}


def test_a_rollout_resumes_waits_for_an_absent_bed_and_stops_at_a_bad_canary(agents, tmp_path):
    canary = agents.add("bed1")
    agents.add("bed2")
    agents.add("bed3", max_memory_mib=1)
    agents.start("bed1", "bed3")
    good, bad = tmp_path / "good.dolor", tmp_path / "bad.dolor"
    good.write_bytes(canary.signed(make_bundle(3, face_model=load_bundle().face_model)))
    bad.write_bytes(canary.signed(make_bundle(4, stump(split=ALWAYS))))
    options = "--all", "--bed", "bed2", "--canary", "bed1", "--watch", 1, "--max-failures", 1

    interrupted = agents.deploy(good, *options)
    wait_until(lambda: any(canary.store.folder.glob("*.incoming")) or canary.state.candidate)
    interrupted.kill()
    resumed = agents.deploy(good, *options)
    wait_until(lambda: agents.devices["bed3"].state.last.result == "refused")
    assert canary.state.active.label == "ward-3" and resumed.poll() is None
    agents.start("bed2")
    results = results_of(resumed)
    assert stages(results) == {"bed1": "done", "bed2": "done", "bed3": "failed"}
    assert "self-test" in results["bed3"]["detail"] and resumed.returncode == 1

    results = results_of(agents.deploy(bad, *options))
    assert stages(results) == {"bed1": "held", "bed2": "waiting", "bed3": "waiting"}
    assert "stopped: canary bed1: the models disagree" in (tmp_path / "deploy.log").read_text()
    review = run("dolor-tools", "deploy", bad, "--config", agents.engineer, "--bed=bed1", "--hold")
    assert review.exit_code == 0
    assert re.search(r"\d:\d\d:\d\d .*, \d+ s: only the candidate model saw", review.output)
    results = results_of(agents.deploy(bad, "--bed", "bed1", "--rollback"))
    assert results["bed1"]["detail"] == "now on ward-3"

    fleet = agents.fleet()
    wanted = {"bed1": "ward-3", "bed2": "ward-3", "bed3": "ward-2"}
    assert {bed: seen["model"] for bed, seen in fleet.items()} == wanted
    assert {bed: agents.scoring_with(bed) for bed in wanted} == wanted
    assert all(seen["health"] == "ok" and not seen["slots"]["candidate"] for seen in fleet.values())
    assert {seen["software"] for seen in fleet.values()} == {__version__}
    assert not any(map(agents.gaps, wanted))
    assert not agents.heard.messages("alert", kind="pain")


def test_the_runbook_as_the_manual_gives_it(agents, tmp_path, monkeypatch):
    # `gather` and `study` need a ward with nurses: test_study_loop.py runs them from the same page.
    lines = re.findall(r"^dolor(?:-tools)? (?!gather|study).*", MANUAL.read_text(), re.MULTILINE)
    words = {word for line in lines for word in line.split()}
    assert {"train", "evaluate", "sign", "deploy", "--hold", "--rollback"} <= words
    monkeypatch.chdir(tmp_path)
    make_plain(tmp_path / "patients", rate_hz=128)
    make_plain(tmp_path / "later-patients", people=1, rate_hz=128)
    outputs, models = {}, []
    for line in lines:
        program, *arguments = shlex.split(line.replace("--watch 600", "--watch 0"), comments=True)
        result = run(program, *arguments)
        assert result.exit_code == 0, f"{line}: {result.output}"
        outputs[arguments[0]] = result.output
        if arguments[0] == "keygen":
            for bed in ("bed1", "bed2"):
                agents.add(bed, max_disagreement=1)
            agents.start("bed1", "bed2")
        elif arguments[0] == "deploy":
            models.append({device.state.active.label for device in agents.devices.values()})
    assert models == [{"ward-2"}, {"ward-2+new-3"}, {"ward-2"}]
    assert re.search(r"bed2 +[\d.]+ +ward-2\+new-3 +\w{16} +ward-2 ", outputs["fleet"])
    wait_until(lambda: agents.heard.messages("assessment", bed="bed2", model="ward-2+new-3"))
    wait_until(lambda: agents.scoring_with("bed2") == agents.scoring_with("bed1") == "ward-2")


def test_deploy_names_what_is_wrong_before_it_sends_anything(agents, tmp_path):
    device, path = agents.add("bed1"), tmp_path / "new.dolor"

    def refusal(*options: object) -> str:
        result = run("dolor-tools", "deploy", path, *options)
        assert result.exit_code == 2
        return result.output

    path.write_bytes(make_bundle(3))
    assert "unsigned" in refusal("--all", "--config", agents.engineer)
    path.write_bytes(device.signed(make_bundle(3)))
    assert "a bed's id" in refusal("--bed", "bed1/#", "--config", agents.engineer)
    assert "no bed has reported" in refusal("--all", "--config", agents.engineer)
    path.write_bytes(device.signed(make_bundle(3, personal_bed="bed1")))
    assert "bed bed1 alone" in refusal("--all", "--config", agents.engineer)
    agents.broker.stop()
    assert "refused" in refusal("--bed", "bed1", "--config", agents.engineer)
