"""Every driver's samples as one stream in real time, with the ticks that close its windows."""

import contextlib
import select
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dolor.config import NOT_LIVE, Config
from dolor.core.errors import InputError
from dolor.core.records import HOP_S, Frame, Sample, Sensor, Tick
from dolor.device import playback
from dolor.device.governor import FrameRateGovernor
from dolor.device.hardware import host
from dolor.device.hardware.camera import Camera, camera_child
from dolor.device.hardware.driver import Driver
from dolor.device.hardware.sensors import Sensors, sampler_child
from dolor.device.hardware.streams import Streams, streams_child
from dolor.device.hardware.wire import FRAME_BATCH_S

# Batches bring most ticks. These come between them, so that a nurse's command never waits long.
TICK_EVERY_S = 0.35  # no multiple of a CPU quota's period, or the governor would not notice one
MAX_LAG_S = FRAME_BATCH_S + 1.0  # the longest that a late driver can hold up an assessment
MAX_FRAME_AGE_S = FRAME_BATCH_S + 0.7


class Clock:
    """Seconds since the start, on the monotonic clock."""

    def __init__(self) -> None:
        self.origin_s = time.monotonic()

    def now_s(self) -> float:
        return time.monotonic() - self.origin_s

    def wait(self, drivers: list[Driver], until_s: float) -> None:
        sockets = [driver.socket for driver in drivers if driver.socket is not None]
        select.select(sockets, [], [], max(until_s - self.now_s(), 0))


class Feed:
    def __init__(self, drivers: list[Driver], timeline: Clock, governor: FrameRateGovernor) -> None:
        self.drivers = drivers
        self.timeline = timeline
        self.governor = governor
        self._stopping = False
        self._late_frames = 0
        self._tick_s = 0.0

    def __iter__(self) -> Iterator[Sample]:
        """Yield until stopped. Ticks outlast every sensor, and each passes one hop at most."""
        tick_due_s = 0.0
        while not self._stopping:
            now_s = self.timeline.now_s()
            for driver in self.drivers:
                driver.frames_per_s = self.governor.frames_per_s
                if samples := driver.poll(now_s):
                    yield from self._timely(samples)
            complete_s = min(now_s, *(driver.complete_s for driver in self.drivers))
            complete_s = max(complete_s, now_s - MAX_LAG_S, self._tick_s)
            if now_s >= tick_due_s or complete_s // HOP_S > self._tick_s // HOP_S:
                while (hop_s := (self._tick_s // HOP_S + 1) * HOP_S) + HOP_S <= complete_s:
                    self._tick_s = hop_s
                    yield Tick(hop_s)
                self._tick_s = complete_s
                tick_due_s = now_s + TICK_EVERY_S
                self.governor.review(now_s, self.dropped_frames)
                yield Tick(complete_s)
            for driver in self.drivers:
                driver.ask_for_more()
            self._wait(min(tick_due_s, *(driver.due_s for driver in self.drivers)))

    def _timely(self, samples: list[Sample]) -> Iterator[Sample]:
        """Leave out the frames that are too old by their turn, and time the others."""
        frames = [sample for sample in samples if isinstance(sample, Frame)]
        yield from (sample for sample in samples if not isinstance(sample, Frame))
        for count, frame in enumerate(frames, 1):
            if frame.time_s <= max(self._tick_s, self.timeline.now_s() - MAX_FRAME_AGE_S):
                self._late_frames += 1
            else:
                yield frame
                self.governor.note_frame((self.timeline.now_s() - frames[-1].time_s) / count)

    def _wait(self, until_s: float) -> None:
        until_s = max(until_s, self.timeline.now_s())
        self.timeline.wait(self.drivers, until_s)
        if (overslept_s := self.timeline.now_s() - until_s) >= 0:
            self.governor.note_waking(overslept_s)

    def stop(self) -> None:
        self._stopping = True

    @property
    def dropped_frames(self) -> int:
        return self._late_frames + sum(driver.dropped_frames for driver in self.drivers)

    def details(self) -> dict[Sensor, dict[str, Any]]:
        details = {s: d for driver in self.drivers for s, d in driver.details().items()}
        if "face" in details:
            details["face"].update(
                dropped_frames=self.dropped_frames,
                target_hz=self.governor.frames_per_s,
                slowed=self.governor.reason,
            )
        return details


def is_stand_in(config: Config) -> bool:
    """Say whether any source is a file or a simulation, and so not the patient in this bed."""
    return any(table and table.kind in NOT_LIVE for table in (config.camera, config.sensors))


def require_sensor(config: Config, config_path: Path) -> None:
    if config.camera is None and not (config.sensors.wired or config.sensors.names_its_signals):
        raise InputError(f"{config_path}: no sensor: add [camera], or [sensors.eda], ecg or emg")


@contextlib.contextmanager
def open_feed(
    config: Config, config_path: Path, frame_batch_s: float = FRAME_BATCH_S
) -> Iterator[Feed]:
    """Open the configured sensors. Their processes start when the feed is first read."""
    require_sensor(config, config_path)
    timeline = Clock()
    governor = FrameRateGovernor(config.vision.max_frames_per_s, host.cpu_quota_cores())
    with contextlib.ExitStack() as stack:
        opened = _drivers(config, timeline, frame_batch_s)
        drivers = [stack.enter_context(contextlib.closing(driver)) for driver in opened]
        yield Feed(drivers, timeline, governor)


def _drivers(config: Config, timeline: Clock, frame_batch_s: float) -> Iterator[Driver]:
    camera, sensors = config.camera, config.sensors
    # Signals come first, so that a slow frame never stands in their way.
    if sensors.wired:
        yield Sensors(sensors, sampler_child(sensors, timeline.origin_s), config.device.gpio_chip)
    elif sensors.kind == "lsl":
        yield Streams(streams_child(sensors, timeline.origin_s))
    if camera is not None and camera.kind not in NOT_LIVE:
        yield Camera(camera, camera_child(camera, config.vision, timeline.origin_s, frame_batch_s))
    video = Path(camera.file) if camera is not None and camera.file else None
    if video or sensors.files:
        yield playback.play_files(video, [Path(file) for file in sensors.files])
    simulated_face = camera is not None and camera.kind == "simulated"
    if simulated_face or sensors.kind == "simulated":
        yield playback.play_simulated(simulated_face, sensors.kind == "simulated")
