"""Whether a model can alert at all. A shadow run beside a calm patient cannot tell."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dolor.core.alerts import Alarm
from dolor.core.bundle.codec import Bundle
from dolor.core.heads.forest import MAX_DEPTH
from dolor.core.heads.fusion import choose_heads, fuse
from dolor.core.heads.head import Head, log_odds
from dolor.core.monitor import Monitor
from dolor.core.records import Assessment, Floats, Frame, Sample, Sensor, Tick, Window
from dolor.demo.simulation.signals import SimulatedSignals

CALM_S, PAIN_S = 45, 25
MAX_EXAMPLES = 256
MIN_EXAMPLES_SHARE = 1 / 8  # a model that seldom cries wolf also misses mild pain


def check_reach(heads: Iterable[Head]) -> None:
    """Raise ValueError if no input whatever could bring an alerting head to its threshold."""
    for head in heads:
        slope, intercept = head.spec.calibration
        highest = max(slope * log_odds(pain) + intercept for pain in _pain_range(head))
        if head.spec.can_alert and highest < log_odds(head.spec.threshold):
            raise ValueError(
                f"it can never alert: no input brings {head.spec.name} to its threshold"
            )


def doubt_about(bundle: Bundle, sensors: Sequence[Sensor]) -> str | None:
    """Try it on known pain, with all of a bed's sensors and with each alone, as when others fail.

    The simulated patient tries the whole pipeline. A model of real people need not answer to a
    simulation, so the pain examples stored with its heads count too.
    """
    windows = list(_simulated_windows(bundle, sensors))
    for working in dict.fromkeys([tuple(sensors), *((sensor,) for sensor in sensors)]):
        heads = [head for head in choose_heads(bundle.heads, working) if head.spec.can_alert]
        if heads and not (_alerts(bundle, windows, working) or _knows_its_examples(bundle, heads)):
            return (
                f"it has not shown that it can alert: it misses known pain on {'+'.join(working)}"
            )
    return None


def _pain_range(head: Head) -> tuple[float, float]:
    """Return bounds on the head's raw probability of pain."""
    if head.spec.kind != "forest":
        return 0, 1
    arrays = head.classifier.arrays
    low = high = arrays["value"] @ np.array(head.spec.levels, bool)
    left, right = arrays["children"].T.astype(np.intp)
    for _ in range(MAX_DEPTH):  # a leaf is its own child, so each node ends with its leaves' range
        low, high = np.minimum(low[left], low[right]), np.maximum(high[left], high[right])
    return float(low[arrays["roots"]].mean()), float(high[arrays["roots"]].mean())


def _simulated_windows(bundle: Bundle, sensors: Sequence[Sensor]) -> Iterator[Window]:
    monitor = Monitor(bundle)
    for sample in _simulated_samples(sensors):
        yield from (
            o.window for o in monitor.push(sample) if isinstance(o, Assessment) and o.window
        )


def _simulated_samples(sensors: Sequence[Sensor]) -> Iterator[Sample]:
    signals = SimulatedSignals(0)
    frames = _simulated_frames() if "face" in sensors else iter(())
    frame = next(frames, None)
    for second in range(CALM_S + PAIN_S):
        while frame is not None and frame.time_s <= second + 1:
            yield frame
            frame = next(frames, None)
        blocks = signals.blocks(second, second + 1, float(second >= CALM_S))
        yield from (block for block in blocks if block.signal in sensors)
        yield Tick(second + 1)


def _simulated_frames() -> Iterator[Frame]:
    from dolor.demo.simulation.patient import SimulatedPatient  # it needs OpenCV

    patient = SimulatedPatient(script=(("calm", CALM_S), ("pain", PAIN_S)), signals=False)
    return (sample for sample in patient.samples() if isinstance(sample, Frame))


def _alerts(bundle: Bundle, windows: Sequence[Window], working: Sequence[Sensor]) -> bool:
    monitor = Monitor(bundle)
    for window in windows:
        readings = {s: reading for s, reading in window.readings.items() if s in working}
        outputs = monitor.push(dataclasses.replace(window, readings=readings))
        if any(isinstance(output, Alarm) and output.raises_pain for output in outputs):
            return True
    return False


def _knows_its_examples(bundle: Bundle, heads: Sequence[Head]) -> bool:
    verdicts = []
    for head in heads:
        odds = sorted(head.judge(row)[0] for row in _pain_examples(head))
        if not odds:
            return False
        verdicts.append((head.spec, odds[int((1 - MIN_EXAMPLES_SHARE) * len(odds))]))
    score, threshold = fuse(verdicts, bundle.manifest.joint_thresholds)
    return score >= threshold


def _pain_examples(head: Head) -> Iterable[Floats]:
    """Two kinds of head are made of such examples, so their older bundles have some too."""
    arrays = head.classifier.arrays
    if "pain_examples" in arrays:
        rows = arrays["pain_examples"].reshape(-1, len(head.spec.inputs))
        return rows[:MAX_EXAMPLES].astype(np.float64)
    if head.spec.kind == "kernel":
        return (arrays["support"] * arrays["scale"])[arrays["coefficients"] > 0][:MAX_EXAMPLES]
    return arrays["references"][1:] if head.spec.kind == "histogram" else ()
