import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import signal, stats
from scipy.spatial.transform import Rotation
from skimage import data, feature

from dolor.config import Config
from dolor.core.features import named_features
from dolor.core.settings import VisionSettings
from dolor.core.vision import descriptors, layout, names
from dolor.core.vision.enhance import TABLES, PointOperation, working_picture
from dolor.core.vision.geometry import FOCAL_LENGTH_WIDTHS, Geometry
from dolor.core.vision.selftest import face_fingerprint
from dolor.core.vision.shape import ShapeModel
from dolor.core.vision.still import StillReader
from dolor.core.vision.texture import lbp_histogram
from dolor.demo.simulation.patient import placement, portrait
from dolor_models import MODEL_CARD
from dolor_tools.cli import main
from tests.support.scenes import BUNDLE, Run, face

SHAPE = ShapeModel(BUNDLE.face_model["shape.npz"])


def test_descriptors_agree_with_scipy():
    signals = np.random.default_rng(0).normal(size=(descriptors.GRID_POINTS, 19)).cumsum(0)
    lowpass = signal.butter(2, 1, fs=descriptors.GRID_HZ)
    level = signal.filtfilt(*lowpass, signals, axis=0, padtype="even", padlen=54)
    speed = np.gradient(level, 0.1, axis=0)
    expected = [
        [x.mean(), np.median(x), np.ptp(x), x.std(), stats.median_abs_deviation(x), stats.iqr(x)]
        + [stats.iqr(x, rng=(10, 90))]
        for column in range(19)
        for x in (level[:, column], speed[:, column], np.gradient(speed[:, column], 0.1))
    ]
    described = descriptors.describe(signals)
    assert len(described) == len(names.DESCRIPTOR_NAMES) == 399
    np.testing.assert_allclose(described, np.ravel(expected), atol=1e-6)


def test_the_grid_goes_by_timestamps():
    times_s = np.sort(np.random.default_rng(0).uniform(4, 10.1, 60))
    grid = descriptors.on_grid(times_s, 3 * times_s[:, None], 9.8)
    np.testing.assert_allclose(grid[:, 0], 3 * np.linspace(4.4, 9.8, 55))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lbp_agrees_with_scikit_image():
    # scikit-image interpolates its diagonals; the corners themselves lie at radius root 2.
    picture = np.random.default_rng(0).permutation(64 * 64).reshape(64, 64)
    picture = cv2.GaussianBlur(picture.astype(float), (0, 0), 1.5)
    sides = feature.local_binary_pattern(picture, 4, 1).astype(int)
    corners = feature.local_binary_pattern(picture, 8, 2**0.5).astype(int) & 0b10101010
    codes = (sum((sides >> bit & 1) << 2 * bit for bit in range(4)) + corners)[1:-1, 1:-1]
    ring = np.unpackbits(codes.astype(np.uint8).reshape(-1, 1), axis=1)
    uniform = (ring != np.roll(ring, 1, 1)).sum(1) <= 2
    expected = np.unique(codes.ravel()[uniform], return_counts=True)[1] / codes.size
    histogram = lbp_histogram(picture).reshape(4, -1).sum(0)
    assert histogram[-1] == pytest.approx(1 - uniform.mean())
    np.testing.assert_allclose(np.sort(histogram[:-1][histogram[:-1] > 0]), np.sort(expected))


@pytest.mark.parametrize("angles_deg", [(0, 0, 0), (20, 0, 0), (0, -35, 0), (-15, 25, 100)])
def test_pose_is_recovered_and_does_not_leak_into_distances(angles_deg):
    generic = SHAPE.generic - SHAPE.generic[layout.RIGID].mean(0)

    def measure(angles_deg, place):
        posed = Rotation.from_euler("xyz", angles_deg, degrees=True).apply(generic) + place
        points = posed[:, :2] / posed[:, 2:] * FOCAL_LENGTH_WIDTHS * 320 + (160, 120)
        return Geometry(SHAPE.generic).measure(points[None], (240, 320))

    distances, _, pose = measure(angles_deg, (0.8, -0.4, 6))
    np.testing.assert_allclose(pose[0, :3], (0.8, -0.4, 6), atol=0.1)
    np.testing.assert_allclose(pose[0, 3:], angles_deg, atol=1.5)
    np.testing.assert_allclose(distances, measure((0, 0, 0), (0, 0, 4))[0], atol=0.015)


def test_the_shape_model_pulls_a_stray_point_back():
    points = SHAPE.mean.copy()
    points[8] += (12, 0)
    constrained, residual_px, _ = SHAPE.constrain(points)
    assert residual_px.argmax() == 8
    assert abs(constrained[8, 0] - SHAPE.mean[8, 0]) < 8


def test_point_operations_follow_the_paper_and_the_light():
    assert TABLES["log"][51] == round(255 * 3.5 * np.log(1.2))
    assert TABLES["power"][102] == round(255 * 3 * 0.4**2)
    operation, chosen = PointOperation("auto"), []
    for low, high in (5, 40), (60, 220), (90, 140):
        region = np.linspace(low, high, 400).astype(np.uint8).reshape(20, 20)
        operation.apply(region, region)
        chosen.append(operation.name)
    assert chosen == ["log", "identity", "power"]


def test_a_change_of_table_is_no_change_of_expression():
    calm = (face() * 0.3).astype(np.uint8)
    runs = [
        Run(lambda _: calm, 10, Config(vision=VisionSettings(point_operation=name)))
        for name in ("identity", "log")
    ]
    first, second = (named_features(run.assessments[-1].window) for run in runs)
    for name in names.EXPRESSION_SIGNALS:
        key = f"face.{name}.level.mean"
        assert first[key] == pytest.approx(second[key], abs=0.012)


@pytest.mark.parametrize(
    ("given", "fitted"), [((1080, 1920), (180, 320)), ((640, 480), (320, 240))]
)
def test_other_sizes_keep_their_aspect(given, fitted):
    assert working_picture(np.zeros(given, np.uint8), VisionSettings())[0].shape == fitted


@pytest.mark.parametrize("expression", ["calm", "smile", "pain", "sleep"])
def test_landmarks_land_on_a_drawn_face(expression):
    truth = layout.moved(portrait(expression)[1], placement(turn_deg=20))
    points = StillReader(BUNDLE.face_model).landmarks(face(expression, turn_deg=20))
    errors = np.linalg.norm(points - 0.5 - truth, axis=1)[36:] / layout.eye_span(truth)
    assert errors.mean() < 0.03
    lid_gap = np.linalg.norm(points[37] - points[41]) / layout.eye_span(truth)
    assert (lid_gap < 0.04) == (expression in ("pain", "sleep"))


def test_a_still_face_skips_the_network_and_a_swaying_one_is_tracked():
    still = face()
    assert Run(lambda _: still, 20, frames_per_s=10).steps["key"] < 30
    steps = Run(lambda t: face(x_px=160 + 6 * np.sin(t)), 20, frames_per_s=10).steps
    assert steps["tracked"] > steps["key"]


def test_landmarks_command_answers_in_the_images_own_pixels(tmp_path):
    photo, blank, text = (str(tmp_path / name) for name in ("a.png", "b.png", "c.png"))
    cv2.imwrite(photo, data.astronaut()[:300, 50:400, ::-1])
    cv2.imwrite(blank, data.brick())
    result = CliRunner().invoke(main, ["landmarks", photo, blank, "--json"])
    found, empty = map(json.loads, result.stdout.splitlines())
    assert np.shape(found["points"]) == (66, 2)
    np.testing.assert_allclose(np.mean(found["points"][36:42], 0), (153, 101), atol=4)
    assert empty == {"file": blank, "found": False, "points": []}
    (tmp_path / "c.png").write_text("not a picture")
    result = CliRunner().invoke(main, ["landmarks", text])
    assert result.exit_code == 2
    assert "c.png: not an image" in result.stderr


@pytest.mark.parametrize("member", ["landmarks.tflite", "detector.tflite", "shape.npz"])
def test_an_unsound_face_model_fails_its_fingerprint(member):
    assert np.isfinite(face_fingerprint(BUNDLE.face_model)).all()
    with pytest.raises(ValueError, match=r"."):
        face_fingerprint(BUNDLE.face_model | {member: b"junk" * 50})


def test_the_shipped_bundle_holds_the_model_card_of_the_docs():
    assert BUNDLE.card == MODEL_CARD.read_text("utf-8")
