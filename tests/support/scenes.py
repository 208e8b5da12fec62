"""Generated scenes, played through a whole bed."""

import cv2
import numpy as np

from dolor.config import Config
from dolor.core.bundle.codec import load_bundle
from dolor.core.records import Frame, Tick
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from dolor.device.bed import Bed
from dolor.protocol.messages import AlertMessage, encode

BUNDLE = load_bundle()


def face(expression="calm", strength=1, **place):
    return scene((portrait(expression, strength)[0], placement(**place)))


class Run:
    """`picture_at(time_s)` gives each frame, before sensor noise.

    `told` maps a second to a function that makes a command from the status.
    """

    def __init__(self, picture_at, seconds, config=None, frames_per_s=5, signals=None, told=()):
        self.assessments, self.alerts = [], []
        noise = SensorNoise()
        with Bed(config or Config(), BUNDLE) as bed:
            bed.monitor.measures_everything = True
            for index in range(seconds * frames_per_s + 1):
                time_s = index / frames_per_s
                bed.push(Frame(time_s, noise.add(picture_at(time_s))))
                if index and index % frames_per_s == 0:
                    for block in signals(time_s - 1, time_s) if signals else ():
                        bed.push(block)
                    if time_s in told:
                        bed.inbox.put(encode(told[time_s](bed.status())))
                    messages = bed.push(Tick(time_s))
                    self.alerts += [m for m in messages if isinstance(m, AlertMessage)]
                    self.assessments.append(bed.monitor.latest)
            self.steps = bed.monitor._extractor.face.steps
            self.status = bed.status()

    def raised(self, kind="pain"):
        return [a.time for a in self.alerts if (a.kind, a.event) == (kind, "raised")]

    def during(self, start_s, end_s):
        return [a for a in self.assessments if start_s <= a.time_s <= end_s]

    def states(self, start_s, end_s):
        return {a.state for a in self.during(start_s, end_s)}

    def reasons(self, start_s, end_s):
        return {a.reason for a in self.during(start_s, end_s)}


def flat(level):
    return np.full((240, 320), level, np.uint8)


def patient(expression="calm", turn_deg=0):
    return portrait(expression)[0], placement(85, turn_deg=turn_deg, scale=0.7)


def visitor(expression="calm", x_px=245):
    """Darker and with a fringe and a beard, so as to be somebody else."""
    other = (portrait(expression)[0] * 0.8).astype(np.uint8)
    for x in range(30, 180, 14):
        cv2.line(other, (x, 0), (x + 25, 42), 30, 6)
        cv2.line(other, (x, 207), (x + 10, 175), 30, 6)
    return other, placement(x_px, scale=0.7)
