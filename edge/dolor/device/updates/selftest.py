"""Trying a model in a process of its own, where a crash or a glut of memory harms nothing."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.bundle.layers import compose
from dolor.core.bundle.vectors import run_vectors
from dolor.core.errors import InputError
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.fusion import choose_heads
from dolor.core.monitor import Monitor
from dolor.core.profiles import PROFILES
from dolor.core.records import HOP_S, SENSORS, SIGNALS, Reading, Sensor, Window
from dolor.core.safety import READY_WINDOWS
from dolor.device.updates.alerting import check_reach, doubt_about

TIMEOUT_S = 300
TIMED_WINDOWS = 10
TIMED_FRAMES = 5


class Measured(msgspec.Struct, frozen=True):
    label: str
    cpu_share: float
    memory_mib: float
    doubt: str | None  # that it can alert


class _Request(msgspec.Struct, frozen=True):
    layers: list[bytes]
    sensors: tuple[Sensor, ...]
    frames_per_s: float


def self_test(layers: list[bytes], config: Config, seen: Iterable[Sensor]) -> Measured:
    """Return what the model costs on this bed, or raise ValueError with why it cannot serve."""
    request = _Request(layers, bed_sensors(config, seen), config.vision.max_frames_per_s)
    try:
        child = subprocess.run(
            [sys.executable, "-c", f"from {__name__} import serve; serve()"],
            input=msgspec.msgpack.encode(request),
            capture_output=True,
            timeout=TIMEOUT_S,
            cwd="/",  # Python imports from there, so it must not be a stick or a download folder
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"its self-test took longer than {TIMEOUT_S} s") from None
    if child.returncode:
        last_words = "".join(child.stderr.decode(errors="replace").splitlines()[-1:])[:200]
        raise ValueError(f"its self-test crashed with status {child.returncode}: {last_words}")
    answer = msgspec.json.decode(child.stdout.splitlines()[-1], type=Measured | str)
    if isinstance(answer, str):
        raise ValueError(answer)
    for cost, key in ((answer.memory_mib, "max_memory_mib"), (answer.cpu_share, "max_cpu_share")):
        if cost > (budget := getattr(config.models, key)):
            raise ValueError(f"its self-test measured {cost:.3g}, over this bed's {key} = {budget}")
    return answer


def bed_sensors(config: Config, seen: Iterable[Sensor]) -> tuple[Sensor, ...]:
    ignored = {*config.bed.ignore, *PROFILES[config.bed.profile].ignored_sensors}
    signals: set[Sensor] = set(config.sensors.wired)
    if config.sensors.kind == "simulated":
        signals = set(SIGNALS)
    elif config.sensors.kind in ("playback", "lsl"):  # only they know what they hold
        signals = set(seen)
    present = {*signals, "face"} if config.camera else signals - {"face"}
    return tuple(sensor for sensor in SENSORS if sensor in present - ignored)


def check_face_model(bundle: Bundle, sensors: Iterable[Sensor]) -> None:
    reads_face = any("face" in head.spec.sensors for head in bundle.heads)
    if not bundle.face_model and (reads_face or "face" in sensors):
        raise ValueError("it has no face model to read a camera with, and is not marked partial")


def serve() -> None:
    """Answer one request on standard input with what was measured, or the cause of refusal."""
    os.nice(10)
    with suppress(OSError):  # if memory runs out, the kernel takes this process and not the monitor
        Path("/proc/self/oom_score_adj").write_text("1000")
    answer: Measured | str
    try:
        answer = _try_out(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=_Request))
    except (ValueError, InputError) as error:
        answer = str(error)
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(answer))


def _try_out(request: _Request) -> Measured:
    bundle = compose(request.layers)
    request.layers.clear()
    if not any(head.spec.can_alert for head in choose_heads(bundle.heads, request.sensors)):
        alerting = ["+".join(h.spec.sensors) for h in bundle.heads if h.spec.can_alert]
        raise ValueError(
            f"it could not alert on this bed's sensors ({', '.join(request.sensors) or 'none'}): "
            f"it alerts on {' or '.join(alerting) or 'none'}"
        )
    check_face_model(bundle, request.sensors)
    run_vectors(bundle.heads, bundle.face_model, bundle.vectors)
    check_reach(head for head in bundle.heads if set(head.spec.sensors) <= set(request.sensors))
    cpu_share = _scoring_s(bundle, request.sensors) / HOP_S
    if "face" in request.sensors:
        cpu_share += _landmarks_s(bundle.face_model["landmarks.tflite"]) * request.frames_per_s
    # Not getrusage: its peak carries over from the parent process.
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return Measured(
        bundle.label, cpu_share, int(peak_kib) / 1024, doubt_about(bundle, request.sensors)
    )


def _scoring_s(bundle: Bundle, sensors: Sequence[Sensor]) -> float:
    """Return the processor time to score one window and explain it."""
    monitor = Monitor(bundle)

    def assess(hop: int) -> None:
        waves = {s: np.sin(hop * np.arange(1, len(FEATURE_NAMES[s]) + 1)) for s in sensors}
        monitor.push(Window(hop * HOP_S, {s: Reading(wave) for s, wave in waves.items()}))

    for hop in range(READY_WINDOWS):
        assess(hop)
    started_s = time.thread_time()
    for hop in range(READY_WINDOWS, READY_WINDOWS + TIMED_WINDOWS):
        assess(hop)
        for head in choose_heads(bundle.heads, sensors):
            head.classifier.contributions(bundle.vectors[head.spec.name][0, :-1])
    return (time.thread_time() - started_s) / TIMED_WINDOWS


def _landmarks_s(network: bytes) -> float:
    """Return the processor time of one pass of the landmark network."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=network, num_threads=1)
    interpreter.allocate_tensors()
    for entry in interpreter.get_input_details():
        interpreter.set_tensor(entry["index"], np.zeros(entry["shape"], entry["dtype"]))
    interpreter.invoke()
    started_s = time.thread_time()
    for _ in range(TIMED_FRAMES):
        interpreter.invoke()
    return (time.thread_time() - started_s) / TIMED_FRAMES
