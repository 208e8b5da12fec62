"""An amplifier's program on Lab Streaming Layer: a real outlet that never leaves this machine."""

import contextlib
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import psutil

from dolor.replay.readers import read_signal_blocks
from tests.support.broker import free_port, wait_until
from tests.support.fakes.rig import ROOT, Rig

CHUNK_S = 0.05


class Lab(contextlib.ExitStack):
    """Only processes with its `environment` see its streams. Nothing is multicast or broadcast."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        config = folder / "lsl_api.cfg"
        config.write_text(
            f"[ports]\nIPv6 = disable\nMulticastPort = {free_port()}\n"
            f"BasePort = {min(free_port(), 65000)}\nPortRange = 8\n"
            "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\n"
            "MachineAddresses = {127.0.0.1}\nAddressesOverride = {127.0.0.1}\n"
            f"[lab]\nKnownPeers = {{127.0.0.1}}\nSessionID = {uuid.uuid4().hex}\n"
            "[log]\nlevel = -2\n"
        )
        self.environment = {"LSLAPICFG": str(config)}

    def stream(
        self, values: np.ndarray, rate_hz: float, name="amplifier", kind="", channels=(), **more
    ) -> subprocess.Popen:
        """Play the rows in a loop. `channels` are (label, unit). See `play` for `more`."""
        path = self._folder / f"{uuid.uuid4().hex}.npy"
        np.save(path, values.reshape(len(values), -1))
        spec = {"rate_hz": rate_hz, "name": name, "kind": kind, "channels": channels, **more}
        command = [sys.executable, "-m", __name__, path, json.dumps(spec)]
        outlet = subprocess.Popen(command, env=os.environ | self.environment, cwd=ROOT)
        self.callback(outlet.wait)
        self.callback(outlet.kill)
        return outlet


def live_and_replayed(folder: Path, files: list[Path], seconds: int) -> list[tuple[dict, dict]]:
    """Return each second's assessment through LSL, with nothing else set, and from the files.

    Each signal has its own stream, in other units than the file's, and starts with the device.
    """
    units = {
        "eda": ("GSR", "nS", 1e3),
        "ecg": ("ECG", "microvolts", 1e3),
        "emg": ("EMG", "V", 1e-3),
    }
    blocks = [block for path in files for block in read_signal_blocks(path)]
    with Rig(folder) as rig, Lab(folder) as lab:
        rig.configure('[sensors]\nkind = "lsl"\n')
        options = "--out", folder / "take", "--seconds", str(seconds)
        device = psutil.Process(rig.start("record", *options, **lab.environment).pid)
        origin_s = wait_until(lambda: _origin_s(device))
        for signal, (kind, unit, gain) in units.items():
            if own := [block for block in blocks if block.signal == signal]:
                values = gain * np.concatenate([block.values for block in own])
                start_s = origin_s + own[0].start_s
                lab.stream(values, own[0].rate_hz, signal, kind, [("", unit)], start_s=start_s)
        assert device.wait() == 0, rig.log
    live = _assessments("--recording", folder / "take")
    return list(zip(live, _assessments(*(f"--signals={path}" for path in files)), strict=False))


def _origin_s(device: psutil.Process) -> float | None:
    """Return when the device's timeline began, which it tells its child."""
    commands = (child.cmdline() for child in device.children())
    return next((float(c[-1]) for c in commands if "dolor.device.hardware.lsl_child" in c), None)


def _assessments(*options) -> list[dict]:
    command = [sys.executable, "-m", "dolor", "replay", "--json", "--features", *options]
    records = map(json.loads, subprocess.check_output(command).splitlines())
    return [record for record in records if record["type"] == "assessment"]


def play(values, rate_hz, name, kind, channels, clock_s=0.0, start_s=None) -> None:
    """`clock_s` is the stamps' error. The first row is due at `start_s` on the monotonic clock."""
    import pylsl

    info = pylsl.StreamInfo(name, kind, values.shape[1], rate_hz, "double64", f"{name}-1")
    described = info.desc().append_child("channels")
    for label, unit in channels:
        channel = described.append_child("channel")
        channel.append_child_value("label", label).append_child_value("unit", unit)
    outlet, sent = pylsl.StreamOutlet(info), 0
    start_s = pylsl.local_clock() if start_s is None else start_s
    while True:
        time.sleep(CHUNK_S)
        if (due := int((pylsl.local_clock() - start_s) * rate_hz)) > sent:
            rows = values[np.arange(sent, due) % len(values)]
            outlet.push_chunk(rows, start_s + (due - 1) / rate_hz + clock_s)
            sent = due


if __name__ == "__main__":
    play(np.load(sys.argv[1]), **json.loads(sys.argv[2]))
