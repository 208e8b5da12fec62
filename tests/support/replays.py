"""Making recordings, replaying them, and reading what comes out."""

import json

import cv2
import numpy as np
from click.testing import CliRunner

from dolor.cli import main
from dolor.core.records import Frame
from dolor.demo.simulation.patient import FRAMES_PER_S, SimulatedPatient
from tests.support.miniatures import body_signals, write_video


def replay(*arguments) -> str:
    result = CliRunner().invoke(main, ["replay", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def records(*arguments, kind="assessment") -> list[dict]:
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    lines = replay("--json", *arguments).splitlines()
    found = [json.loads(line, parse_constant=refuse) for line in lines]
    return [record for record in found if record["type"] == kind]


def on_timeline(blocks, signal):
    """Return the rate and every sample from time 0, with NaN where no block reaches."""
    own = [block for block in blocks if block.signal == signal]
    (rate_hz,) = {block.rate_hz for block in own}
    values = np.full(round(own[-1].end_s * rate_hz), np.nan)
    for block in own:
        first = round(block.start_s * rate_hz)
        values[first : first + len(block.values)] = block.values
    return rate_hz, values


def write_study(folder):
    """A recording that turns from calm to pain, and short clips and stills of each."""
    samples = SimulatedPatient(script=(("calm", 36), ("pain", 18)), signals=False).samples(54)
    frames = [sample.luma.copy() for sample in samples if isinstance(sample, Frame)]
    frames = frames[: 54 * FRAMES_PER_S]
    calm, pain = frames[: 8 * FRAMES_PER_S], frames[38 * FRAMES_PER_S : 41 * FRAMES_PER_S]
    for name, own in ("face", frames), ("rest", calm), ("clip", pain), ("blip", calm[:20]):
        write_video(folder / f"{name}.mp4", own, FRAMES_PER_S)
        cv2.imwrite(str(folder / f"{name}.png"), own[-1])
    for name, seconds in ("body", 54), ("rest", 8), ("clip", 5.5):
        times_s = np.arange(int(seconds * 256)) / 256
        table = np.vstack([times_s, body_signals(times_s, np.interp(times_s, [38, 43], [0, 2]))])
        np.savetxt(folder / f"{name}.csv", table.T, "%.5f", ",", header="time,eda,ecg,emg")
    return folder
