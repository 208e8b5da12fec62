"""The stages of an update, and a way to SIGKILL one at any of its writes."""

import hashlib
import os
import signal
import sys
from pathlib import Path

from dolor.device.updates.transfer import BundleDownload
from dolor.protocol.messages import Discharge
from dolor.protocol.orders import Chunk, Offer
from tests.support.updating import Device, Service, make_bundle


def receive(device: Device) -> None:
    content = device.signed(make_bundle(3))
    sha256 = hashlib.sha256(content).hexdigest()
    download = BundleDownload(device.store, device.config, lambda: None)
    download.obey(Offer("a", sha256, len(content), "after_shadow"))
    while download.progress.phase == "receiving":
        offset = download.progress.received
        download.obey(Chunk(sha256, offset, content[offset : offset + 1000]))


def promote(device: Device) -> None:
    with Service(device) as service:
        service.play(45)


def roll_back(device: Device) -> None:
    if device.state.active.label == "ward-3":
        device.model("rollback")


def discharge(device: Device) -> None:
    with Service(device) as service:
        service.tell(Discharge(by="nurse"))
        service.play(1)


def run_until_killed(stage: str, folder: Path, step: int) -> None:
    """Run the stage, and die just before its `step`th change to the disk or start of a process."""
    device, steps = Device(folder), iter(range(10_000))

    def on_event(event: str, details: tuple) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        changes = writes or event in ("os.rename", "os.remove")
        ours = changes and str(details[0]).startswith(str(device.store.folder))
        if (ours or event in ("subprocess.Popen", "fsync")) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def fsync(descriptor: int) -> None:
        sys.audit("fsync")  # a kill, unlike a power cut, needs no real one

    os.fsync = fsync
    sys.addaudithook(on_event)
    globals()[stage](device)
