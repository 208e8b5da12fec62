"""Made the files beside it, from the simulated patient. Run it with dolor 0.1 (commit d962a32)."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
from dolor.bed import Bed
from dolor.bundle import Bundle, Manifest, encode_bundle, load_bundle, signing
from dolor.heads import Head, HeadSpec
from dolor.heads.forest import Forest
from dolor.messages import AssessmentMessage, ConfirmBaseline, encode
from dolor.recordings.writer import RecordingWriter
from dolor.records import Tick
from dolor.simulation.patient import SimulatedPatient
from dolor.updates import ModelManager
from dolor.updates.install import install
from dolor.updates.store import Store

from dolor.config import load_config

HERE = Path(__file__).parent
SCRIPT, SECONDS = (("calm", 33), ("pain", 60)), 48

stump = {
    "roots": np.array([0]),
    "children": np.array([[1, 2], [1, 1], [2, 2]]),
    "feature": np.zeros(3, int),
    "threshold": np.full(3, 0.3),
    "missing_right": np.zeros(3, bool),
    "value": np.array([[0.5, 0.5], [0.9, 0.1], [0.1, 0.9]]),
}
specs = (
    HeadSpec("face", ("face",), ("face.action.au04:change",), 0.5, True),
    HeadSpec("arrival", ("face",), ("face.action.au07",), 0.5, False, role="arrival"),
)
heads = tuple(Head(spec, Forest(stump, 1)) for spec in specs)
bundle = Bundle(Manifest("site", 5, specs), heads, load_bundle().face_model, "# Simulated\n")
with tempfile.TemporaryDirectory() as folder:
    signing.generate_key(key := Path(folder, "key"))
    signed = signing.sign(encode_bundle(bundle), signing.read_private_key(key))
    (HERE / "key.pub").write_bytes(key.with_suffix(".pub").read_bytes())
(HERE / "dolor.toml").write_text(
    '[device]\nstate_dir = "state"\n[camera]\nkind = "simulated"\n'
    '[models]\ntrusted_keys = ["key.pub"]\ndrop_folders = []\n'
)
with contextlib.chdir(HERE):
    config = load_config(Path("dolor.toml"))
    store = Store(config.device.state_path, config.models.trusted_keys)
    install(signed, "site.dolor", store, config)
    with store.edit() as state:
        state.promote(state.active)
    manager = ModelManager(config, config.device.state_path)
    bed = Bed(config, manager.active_bundle(), config.device.state_path, simulated=True)
    manager.attach(bed)
    default, writer = Bed(config, load_bundle()), RecordingWriter(HERE / "recording", False, "bed1")
    scores = {"site": [], "default": []}
    for sample in SimulatedPatient(script=SCRIPT).samples(SECONDS):
        for name, messages in (("site", manager.push(sample)), ("default", default.push(sample))):
            scores[name] += [m.score for m in messages if isinstance(m, AssessmentMessage)]
        if isinstance(sample, Tick):
            writer.add_window(default.last_assessment.window)
            if sample.time_s == 32:
                bed.inbox.put(encode(ConfirmBaseline(by="simulated nurse")))
    (alarm,) = bed.alarms
    for part in (writer, bed, manager):
        part.close()
(HERE / "expected.json").write_text(json.dumps({"alarm": alarm.id, "scores": scores}) + "\n")
