"""Train the default face head, and the one that asks whether a baseline itself looks like pain."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from dolor.core.baseline import view_names
from dolor.core.features import FEATURE_NAMES
from dolor.core.heads.head import Head, HeadSpec, log_odds
from dolor.core.vision.names import ACTION_NAMES
from dolor_tools.shipped.face.examples import Example
from dolor_tools.train.export import export_forest

VIEW_NAMES = view_names(FEATURE_NAMES["face"])
# A real frown moves the network's outputs less than a warped one does. A real mouth does not.
WARP_GAIN = 0.85
AT_FULL_GAIN = ("real", "rest", "smile", "broader smile", "laugh", "yawn")
# The share of the forest's votes that is scored 0.5. It was chosen on the development people.
FACE_VOTES, FACE_SLOPE = 0.16, 1.5
ARRIVAL_VOTES = 0.5
# What lasts for hours must never alert, and what is nearest to pain teaches the most.
WEIGHTS = {
    "sleep": 7.5,
    "yawn": 4,
    "broader smile": 4,
    "disgust": 3,
    "surprise": 3,
    "anger": 2,
    "real": 2,
    "smile": 2,
    "talking": 2,
}


def _head(examples: list[Example], spec: HeadSpec, leaves: int, warp_gain: float = 1) -> Head:
    columns = [VIEW_NAMES.index(name) for name in spec.inputs]
    rows = np.array([example.views[columns] for example in examples])
    rows[[example.expression not in AT_FULL_GAIN for example in examples]] *= warp_gain
    # Few features a split spread the vote over them all. The best on warped faces is not the best
    # on real ones.
    forest = ExtraTreesClassifier(
        100, max_features=2, max_leaf_nodes=leaves, min_samples_leaf=2, random_state=0
    )
    weights = [WEIGHTS.get(example.expression, 1) for example in examples]
    forest.fit(rows, [example.pain for example in examples], weights)
    return Head(spec, export_forest(forest, rows[::10]))


def build_face_heads(examples: list[Example]) -> tuple[Head, Head]:
    changes = tuple(f"{name}:change" for name in ACTION_NAMES)
    calibration = FACE_SLOPE, -FACE_SLOPE * log_odds(FACE_VOTES)
    face = HeadSpec("face", ("face",), changes, 0.5, True, calibration=calibration)
    arrival = HeadSpec("arrival", ("face",), ACTION_NAMES, ARRIVAL_VOTES, False, role="arrival")
    return _head(examples, face, 300, WARP_GAIN), _head(examples, arrival, 60)
