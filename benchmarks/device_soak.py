"""Run the service for hours of patient time at full speed, and print how its memory grows.

Everything in the main process is real: drivers, resampling, pipeline, alarms, SQLite, metrics and
MQTT over TLS. The clock is virtual, and the children's messages are made in this process.
Run it as `python -m benchmarks.device_soak`.
"""

import logging
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.device_scene import scene, scene_options
from dolor.config import load_config
from dolor.core.records import SIGNALS
from dolor.device.agent import Agent
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware import wire
from dolor.device.hardware.camera import Camera
from dolor.device.hardware.resample import RATE_HZ
from dolor.device.hardware.sensors import Sensors
from dolor.protocol.messages import Acknowledge, encode
from tests.support.broker import Broker, free_port
from tests.support.fakes.rig import PICAMERA, Rig
from tests.support.fakes.scene import FRAMES_PER_S, VOLTS_RATE_HZ
from tests.support.fakes.virtual import VirtualChild, VirtualTimeline, frame_message

WARM_UP_S = 1800
NURSE_ROUND_S = 300


class Children:
    """Plays a rig's files. Each hour the ECG's converter fails for a minute."""

    def __init__(self, folder: Path, frames_per_s: float) -> None:
        self._frames = (folder / "frames").open("rb", buffering=0)
        self._frame_count = (folder / "frames").stat().st_size // (320 * 240)
        self._volts = [np.fromfile(folder / f"{signal}.volts", np.float32) for signal in SIGNALS]
        self._frames_per_s = frames_per_s
        self._frame = self._batch = 0

    def camera(self, now_s: float) -> list[wire.Message]:
        if now_s * self._frames_per_s < self._frame + 1:
            return []
        self._frame += 1
        self._frames.seek(int(now_s * FRAMES_PER_S) % self._frame_count * 320 * 240)
        luma = np.fromfile(self._frames, np.uint8, 320 * 240).reshape(240, 320)
        luma[0, 0] = self._frame % 256
        return [frame_message(now_s, luma)]

    def sampler(self, now_s: float) -> list[wire.Message]:
        if now_s < (self._batch + 1) * wire.BATCH_S:
            return []
        times_s = self._batch * wire.BATCH_S + np.arange(0, wire.BATCH_S, 1 / RATE_HZ)
        self._batch += 1
        at = (times_s * VOLTS_RATE_HZ).astype(int)
        readings = [np.column_stack([times_s, volts[at % len(volts)]]) for volts in self._volts]
        messages = [wire.samples(*numbered) for numbered in enumerate(readings)]  # type: ignore[arg-type]
        if 900 < now_s % 3600 < 960:
            messages[1] = wire.note(channel=1, trouble="Remote I/O error, errno 121")
        return messages


def pss_mib() -> tuple[float, float]:
    """Return PSS, and the anonymous memory, which other processes' comings and goings leave be."""
    words = Path("/proc/self/smaps_rollup").read_text().split()
    pss, anonymous = (int(words[words.index(name) + 1]) / 1024 for name in ("Pss:", "Anonymous:"))
    return pss, anonymous


@click.command()
@scene_options
@click.option("--hours", default=24.0, show_default=True, help="After half an hour of warm-up.")
@click.option("--frames-per-s", default=15.0, show_default=True)
def main(video: Path | None, signals: tuple[Path, ...], hours: float, frames_per_s: float) -> None:
    logging.disable(logging.ERROR)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker"), secure=True) as broker,
        Rig(Path(folder, "rig"), scene(video, signals)) as rig,
    ):
        rig.configure(
            PICAMERA, rig.chips(), broker.toml("bed1"), device=f"metrics_port = {free_port()}"
        )
        config = load_config(rig.config)
        assert config.camera is not None
        ward = broker.subscribe("dolor/+/alert", receipts=True)
        children = Children(rig.folder, frames_per_s)
        marks: list[tuple[float, float]] = []
        alerts = round_s = 0

        def sample_and_measure(now_s: float) -> list[wire.Message]:
            nonlocal alerts, round_s
            if now_s >= round_s:
                round_s += NURSE_ROUND_S
                alerts += len(ward.raw)
                ward.raw.clear()
                for alarm in agent.bed.alarms:
                    answer = Acknowledge(id=alarm.id, by="benchmark")
                    ward.client.publish("dolor/bed1/command", encode(answer))
            if now_s >= WARM_UP_S + min(len(marks), hours) * 3600:
                marks.append(pss_mib())
                print(
                    f"{now_s / 3600:5.1f} h  PSS {marks[-1][0]:6.1f} MiB  anonymous "
                    f"{marks[-1][1]:6.2f} MiB  CPU {time.process_time():5.0f} s  events {alerts}",
                    flush=True,
                )
                if len(marks) > np.ceil(hours):
                    feed.stop()
            return children.sampler(now_s)

        sensors = Sensors(config.sensors, VirtualChild(sample_and_measure), "")  # type: ignore[arg-type]
        camera = Camera(config.camera, VirtualChild(children.camera))  # type: ignore[arg-type]
        feed = Feed([sensors, camera], VirtualTimeline(), FrameRateGovernor(frames_per_s))
        with Agent(config) as agent:
            agent.run(feed)
    pss, anonymous = np.subtract(marks[-1], marks[0])
    print(f"growth over {hours:g} h: anonymous {anonymous:+.2f} MiB, PSS {pss:+.2f} MiB")


if __name__ == "__main__":
    main()
