"""Small signed bundles, and a bed with a model manager on a simulated muscle signal."""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from click.testing import CliRunner, Result

from dolor import cli
from dolor.config import Config, load_config
from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import Bundle, Manifest, encode_bundle
from dolor.core.heads.head import Head, HeadSpec
from dolor.core.records import SignalBlock, Tick
from dolor.demo.simulation.signals import SimulatedSignals
from dolor.device.agent import Agent
from dolor.device.updates.install import install
from dolor.device.updates.store import ModelStore
from dolor.protocol.messages import AlertMessage, AssessmentMessage, NurseCommand, encode
from dolor.protocol.models import State
from dolor_tools import cli as tools_cli
from tests.support.beds import stump_forest
from tests.support.broker import toml_table

FEATURES = {
    "emg": "emg.active_share",
    "eda": "eda.mean_us",
    "face": "face.brow_eye_left.level.mean",
}
SOUND, ALWAYS, NEVER = 0.1, -1e9, 1e9  # where a stump splits


def stump(sensor: str = "emg", split: float = SOUND, can_alert: bool = True) -> Head:
    spec = HeadSpec(sensor, (sensor,), (FEATURES[sensor],), 0.5, can_alert)
    return Head(spec, stump_forest(split))


def make_bundle(
    version: int, *heads: Head, name: str = "ward", face_model: dict | None = None, **more: Any
) -> bytes:
    heads = heads or (stump(),)
    manifest = Manifest(name, version, tuple(head.spec for head in heads), **more)
    return encode_bundle(Bundle(manifest, heads, face_model or {}, f"# {name} {version}\n"))


def altered(content: bytes, members: dict[str, Any] | None = None, **manifest: Any) -> bytes:
    """Return the bundle with other members (bytes, an array, or None to drop one) or fields."""
    found = archive.unpack(content)
    found["manifest.json"] = json.dumps(json.loads(found["manifest.json"]) | manifest).encode()
    for name, value in (members or {}).items():
        found[name] = archive.encode_array(value) if isinstance(value, np.ndarray) else value
    return archive.pack({name: value for name, value in found.items() if value is not None})


def run(program: str, *arguments: object) -> Result:
    main = {"dolor": cli.main, "dolor-tools": tools_cli.main}[program]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@functools.cache
def _muscle(pain: bool) -> np.ndarray:
    return SimulatedSignals(0).blocks(0, 10, float(pain))[2].values.reshape(10, -1)


class Device:
    """One bed's files: its settings, its state, and a key that it trusts."""

    def __init__(
        self,
        folder: Path,
        bed: str = "bed1",
        key: Path | None = None,
        tables: str = '[sensors.emg]\noutput = "raw"\n',
        **models: Any,
    ) -> None:
        self.folder, self.bed = folder, bed
        self.key = key or folder / "keys" / "first"
        self.drop = folder / "drop"
        self.state_dir = folder / "state"
        self.config_path = folder / "dolor.toml"
        self.drop.mkdir(parents=True, exist_ok=True)
        if not self.key.exists():
            signing.generate_key(self.key)
        settings = {"trusted_keys": [str(self.key.parent)], "drop_folders": [str(self.drop)]}
        settings |= {"shadow_s": 10, "probation_s": 200, **models}
        self.config_path.write_text(
            f'[bed]\nid = "{bed}"\n[device]\nstate_dir = "{self.state_dir}"\n{tables}'
            + toml_table("[models]", settings)
        )
        self.config: Config = load_config(self.config_path)
        self.store = ModelStore(self.state_dir, self.config.models.trusted_keys)

    @property
    def state(self) -> State:
        return self.store.read()

    def signed(self, content: bytes) -> bytes:
        return signing.sign(content, signing.read_private_key(self.key))

    def install(self, content: bytes, promotion: str = "after_shadow", **options: Any) -> None:
        install(self.signed(content), "new.dolor", self.store, self.config, promotion, **options)

    def flash(self, content: bytes) -> None:
        """Make this the active model while the service is stopped."""
        self.install(content)
        with self.store.edit() as state:
            state.promote(state.active)
            state.short_runs = 0

    def model(self, *arguments: object) -> Result:
        return run("dolor", "model", *arguments, "--config", self.config_path)


class Service(Agent):
    """What `dolor run` builds, with time under the test's control."""

    def __init__(self, device: Device, connect: bool = False) -> None:
        super().__init__(device.config, connect)
        self.time_s = 0
        self.messages: list = []

    @property
    def model(self) -> str:
        return self.bed.monitor.bundle.label

    @property
    def assessments(self) -> list[AssessmentMessage]:
        return [message for message in self.messages if isinstance(message, AssessmentMessage)]

    def raised(self, kind: str) -> list[AlertMessage]:
        alerts = [message for message in self.messages if isinstance(message, AlertMessage)]
        return [alert for alert in alerts if (alert.kind, alert.event) == (kind, "raised")]

    def play(self, seconds: int, pain: bool = False) -> "Service":
        for _ in range(seconds):
            values = _muscle(pain)[self.time_s % 10]
            self.messages += self.step(SignalBlock("emg", self.time_s, 512.0, values))
            self.time_s += 1
            self.messages += self.step(Tick(self.time_s))
        return self

    def tell(self, command: NurseCommand) -> None:
        self.bed.inbox.put(encode(command))
