import numpy as np
from scipy.special import expit

from dolor_tools.train.recipes import Recipe
from dolor_tools.train.wider import judge_wider_heads

RECIPES = [Recipe.of(s, ("x",), "forest") for s in (("face", "ecg"), ("face",), ("ecg",))]
PEOPLE, PAIN = np.arange(1200) % 12, np.arange(1200) // 12 % 2 == 1


def verdict(both, face, ecg, wide_false_acceptance=0.05):
    """Each argument is how far pain moves that head's log-odds, in standard deviations."""
    effects = np.array([both, face, ecg])
    noise = np.random.default_rng(0).normal(size=(len(PAIN), 3))
    odds = effects * (noise + effects * (PAIN[:, None] - 0.5))

    def threshold_of(team):
        allowed = wide_false_acceptance if team == (0,) else 0.05
        return np.quantile(expit(odds[~PAIN][:, team].sum(1)), 1 - allowed), True

    return judge_wider_heads(RECIPES, odds, PAIN, PEOPLE, threshold_of)["face+ecg"]


def test_a_wider_head_is_kept_when_it_is_clearly_better():
    assert verdict(both=2.5, face=1, ecg=1)["kept"]


def test_a_wider_head_is_dropped_when_one_sensor_does_as_well():
    assert not verdict(both=2, face=2, ecg=0.01)["kept"]


def test_a_wider_head_is_dropped_when_joining_the_narrow_ones_does_as_well():
    found = verdict(both=1.3, face=1, ecg=1)
    assert (found["against"], found["kept"]) == (["face", "ecg"], False)


def test_a_wider_head_is_dropped_when_it_ranks_better_but_finds_less_pain():
    found = verdict(both=2.4, face=1.8, ecg=0.01, wide_false_acceptance=0)
    assert found["auc_gain"]["low"] > 0
    assert not found["kept"]
