"""More than one face before the camera. They are drawn, so this is no evidence of accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from dolor.config import Config
from dolor.core.commands import ChooseFace, SetBedRegion
from dolor.core.features import FeatureExtractor
from dolor.core.records import Frame, Tick
from dolor.core.settings import VisionSettings
from dolor.core.vision.detect import Finder
from dolor.core.vision.fitting import Fitter
from dolor.demo.simulation.patient import SensorNoise, placement, portrait, scene
from tests.support.scenes import BUNDLE, Run, face, flat, patient, visitor


@pytest.mark.parametrize("turn_deg", [0, 90])
def test_a_patient_who_comes_after_a_portrait_is_watched(turn_deg):
    first = scene(visitor())
    calm, pain = (scene(visitor(), patient(shown, turn_deg)) for shown in ("calm", "pain"))
    run = Run(lambda t: first if t < 10 else calm if t < 45 else pain, 62)
    assert run.states(30, 44) == {"no_signs"}
    assert len(run.raised()) == 1 and "unsettled" in run.alerts[0].reason


def test_a_visitor_who_leans_over_does_not_become_the_patient():
    def picture_at(time_s):
        x_px = np.interp(time_s, [32, 35, 42, 45, 48, 51], [420, 245, 245, 90, 90, 245])
        return scene(patient("calm" if time_s < 62 else "pain"), visitor(x_px=x_px))

    run = Run(picture_at, 80, frames_per_s=10)
    assert run.states(30, 42) == run.states(59, 61) == {"no_signs"}
    assert run.states(47, 48) == {"cannot_assess"}
    assert 62 < run.raised()[0] <= 80


@pytest.mark.parametrize(
    "command",
    [
        lambda status: ChooseFace(by="n", face=min(status.faces, key=lambda face: face.x).id),
        lambda status: SetBedRegion(by="n", region=(0, 0, 0.5, 1)),
    ],
)
def test_a_nurse_can_leave_a_grimacing_visitor_out(command):
    calm, grimacing = scene(patient(), visitor()), scene(patient(), visitor("pain"))
    run = Run(lambda t: calm if t < 40 else grimacing, 65, told={35: command})
    assert run.states(32, 65) == {"no_signs"} and not run.assessments[-1].face_unsettled


@pytest.mark.parametrize(
    "vision",
    [VisionSettings(bed_region=(0, 0, 0.5, 1)), VisionSettings(masked_regions=((0.5, 0, 1, 1),))],
)
def test_the_settings_can_leave_a_face_out(vision):
    both = scene(patient(), visitor("pain"))
    run = Run(lambda _: both, 40, Config(vision=vision))
    assert run.states(32, 40) == {"no_signs"} and len(run.status.faces) == 1


def test_the_patient_is_assessed_within_15_s_of_coming_back_elsewhere():
    before, after = face(x_px=100), face(x_px=220, y_px=130)
    run = Run(lambda t: before if t < 35 else scene() if t < 135 else after, 150)
    assert run.states(143, 150) == {"no_signs"}


@pytest.mark.parametrize(("between", "was_gone"), [(scene(), True), (flat(2), False)])
def test_an_empty_pillow_breaks_continuity_and_darkness_does_not(between, was_gone):
    extractor, calm = FeatureExtractor(BUNDLE.face_model, VisionSettings()), face()
    for index in range(30):
        extractor.push(Frame(index / 5, SensorNoise().add(between if 10 <= index < 17 else calm)))
    (sighting,) = extractor.push(Tick(6))[-1].faces
    assert (sighting.id, sighting.was_gone) == (0, was_gone)


def test_small_faces_are_called_small():
    small = scene(*((portrait("calm")[0], placement(x_px, scale=0.22)) for x_px in (70, 160, 250)))
    assert Run(lambda _: small, 10).reasons(4, 10) == {"face too small"}


@pytest.mark.parametrize(("picture", "count"), [(face(), 1), (scene(), 0)])
def test_a_new_face_that_the_landmark_network_is_unsure_of_needs_the_detector_too(picture, count):
    fitter = Fitter(BUNDLE.face_model)
    finder = Finder(BUNDLE.face_model, VisionSettings(), fitter)
    (key,) = finder.faces(face(), 0, haar=False)
    fitter.confirm = lambda *_: replace(key, face_logit=4.0)  # as a map on the wall can score
    assert len(finder.face_at(picture, key.to_crop)) == count


def test_only_the_frames_that_are_looked_at_are_made_and_the_features_are_the_same():
    noise, calm = SensorNoise(), face()
    pictures, made = [noise.add(calm) for _ in range(90)], set()
    eager, lazy = (FeatureExtractor(BUNDLE.face_model, VisionSettings()) for _ in range(2))
    for index, picture in enumerate(pictures):
        eager.push(Frame(index / 15, picture))
        lazy.push(Frame(index / 15, lambda index=index: made.add(index) or pictures[index]))
    first, second = (each.push(Tick(6))[-1].readings["face"].values for each in (eager, lazy))
    assert np.isfinite(first).all() and np.array_equal(first, second)
    assert len(made) < 0.6 * len(pictures)
