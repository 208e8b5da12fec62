"""The benchmark's tables."""

import platform
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from dolor.core.bundle.codec import load_bundle
from dolor_tools.bench.inputs import (
    FRAMES_PER_S,
    LONGER,
    Workload,
    faces_side_by_side,
    talking_clips,
)
from dolor_tools.bench.processes import dolor_cost, run_peer
from dolor_tools.bench.stages import time_networks, time_stages
from dolor_tools.measure.tables import NONE, Table

_HEADER = ["Work", "dolor", "Peer", "Less by"]
_PEER_STAGES = {
    "decode": "Reading video and signals (peer: video only)",
    "landmarks": "Landmarks (MediaPipe)",
    "face features": "Face features (SciPy)",
    "eda": "Skin conductance (SciPy)",
    "ecg": "ECG (NeuroKit2)",
    "emg": "EMG (PyEMD, which sifts further: not like for like)",
    "forest": "Baseline and shipped forests (scikit-learn, depth 6)",
}


def _row(work: str, ours: float, theirs: float | None, unit: str) -> list[str]:
    if theirs is None:
        return [work, f"{ours:.3g} {unit}", NONE, NONE]
    return [work, f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{theirs / ours:.1f}x"]


def video_table(data: Path, work: Path, seconds: int, peer_python: Path | None) -> Table:
    """Time every talking clip, and put the worst first."""
    timed = []
    for name, clip in talking_clips(data, work, seconds):
        ours = dolor_cost("replay", "--json", "--video", clip)
        peer = run_peer(peer_python, "peer_stack.py", "--video", clip) if peer_python else {}
        timed.append((f"`{name}`", ours.cpu_s, peer.get("cpu_s")))
    timed.sort(key=lambda row: (row[2] or 1) / row[1])
    rows = [_row(*each, "s") for each in (timed[0], timed[len(timed) // 2], timed[-1])]
    for row, rank in zip(rows, ("Worst", "Median", "Best"), strict=True):
        row[0] = f"{rank} of {len(timed)}: {row[0]}"
    for count, title in (1, "One small face"), (3, "Three such faces"):
        clip = faces_side_by_side(data, work, seconds, count)
        rows.append(_row(title, dolor_cost("replay", "--json", "--video", clip).cpu_s, None, "s"))
    return Table(f"CPU time on {seconds} s of people talking, {_processor()}", _HEADER, rows)


def _processor() -> str:
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"^(?:model name|Model)\s*: (.+)", described, re.MULTILINE)
    widest = next((kind for kind in ("avx512f", "avx2", "asimd") if kind in described), "")
    return f"{name[1] if name else platform.processor()} {widest.upper()}".strip()


def benchmark(inputs: Workload, peer_python: Path | None) -> Iterator[Table]:
    bundle = load_bundle()
    everything = "--video", inputs.talking, "--signals", inputs.signals
    works: dict[str, tuple[str | Path, ...]] = {
        "Talking face and three signals": everything,
        "Video alone, talking face": ("--video", inputs.talking),
        "Video alone, still face with sensor noise": ("--video", inputs.still),
        "Video alone, no face": ("--video", inputs.no_face),
    }
    rows, costs, peers = [], [], []
    for work, arguments in works.items():
        costs.append(dolor_cost("replay", "--json", *arguments))
        peers.append(run_peer(peer_python, "peer_stack.py", *arguments) if peer_python else {})
        rows.append(_row(work, costs[-1].cpu_s, peers[-1].get("cpu_s"), "s"))
    rows.append(
        _row("Peak memory, all sensors", costs[0].peak_mib, peers[0].get("peak_mib"), "MiB")
    )
    rows.append(_row("Peak memory, video", costs[1].peak_mib, peers[1].get("peak_mib"), "MiB"))
    stages = time_stages(bundle, inputs.long_talking, inputs.long_signals)
    peer_emg_s = peers[0].get("stage_cpu_s", {}).get("emg")
    ours_s = costs[0].cpu_s - stages.cpu_s["emg"] / LONGER
    theirs_s = peer_emg_s and peers[0]["cpu_s"] - peer_emg_s
    printing_s = dolor_cost("replay", "--features", *everything).cpu_s
    rows[1:1] = [
        _row("The same, less EMG on both sides", ours_s, theirs_s, "s"),
        _row(
            "With EMG, and dolor alone printing `--features`",
            printing_s,
            peers[0].get("cpu_s"),
            "s",
        ),
    ]
    for stage, title in _PEER_STAGES.items():
        theirs = peers[0].get("stage_cpu_s", {}).get(stage)
        rows.append(_row(title, stages.cpu_s[stage] / LONGER, theirs, "s"))
    if peer_python:
        parts = run_peer(peer_python, "peer_parts.py", inputs.signals)
        title = "ECG, streamed with features (SleepECG: beats alone, whole file)"
        rows.append(_row(title, stages.cpu_s["ecg"] / LONGER, parts["sleepecg_cpu_s"], "s"))
        ours_s, theirs_s = time_networks(bundle, parts["network"])
        rows.append(_row("Landmark network, one pass", 1e3 * ours_s, 1e3 * theirs_s, "ms"))
    source = "simulated input" if inputs.simulated else "real recordings"
    yield Table(f"CPU time and memory on {inputs.seconds} s of {source}", _HEADER, rows)

    longer = "--video", inputs.long_talking, "--signals", inputs.long_signals
    long = dolor_cost("replay", "--json", *longer, repeats=1)
    core_share = (long.cpu_s - costs[0].cpu_s) / ((LONGER - 1) * inputs.seconds)
    figures = {
        f"CPU for {LONGER} times the input": f"{long.cpu_s / costs[0].cpu_s:.1f}x",
        f"Memory for {LONGER} times the input": f"{long.peak_mib - costs[0].peak_mib:+.1f} MiB",
        "Slowest frame, 99.9th percentile": f"{1e3 * stages.slow_frame_s:.2f} ms",
        "Slowest assessment, 99.9th percentile": f"{1e3 * stages.slow_assessment_s:.2f} ms",
        "A tenth of the frame period": f"{100 / FRAMES_PER_S:.2f} ms",
        "`dolor --help`": f"{dolor_cost('--help').wall_s:.3f} s",
        "Share of one core, all sensors": f"{core_share:.2%}",
        "Headroom on one core": f"{1 / core_share:.0f}x",
    }
    yield Table("On this machine", ["Measure", "dolor"], list(figures.items()))
