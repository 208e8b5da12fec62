from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from dolor_tools.evaluate.werner import z_scored_by_person
from dolor_tools.measure import metrics
from dolor_tools.measure.episodes import Tally, Timeline, alert_figures, tally_at
from dolor_tools.train.thresholds import Goals, choose_threshold


def timeline(scores, episodes_s=()):
    return Timeline("p", "r", np.arange(1.0, len(scores) + 1), np.array(scores, float), episodes_s)


def test_auc_and_balanced_accuracy_agree_with_scikit_learn():
    generator = np.random.default_rng(0)
    pain = generator.random(300) < 0.3
    scores = (generator.random(300) + 0.3 * pain).round(1)
    figures = metrics.window_figures(np.arange(300) % 9, pain, scores, scores > 0.9)
    assert figures["auc"]["value"] == pytest.approx(roc_auc_score(pain, scores))
    assert figures["balanced_accuracy"]["value"] == pytest.approx(
        balanced_accuracy_score(pain, scores >= 0.5)
    )
    assert figures["hit_rate"]["value"] == pytest.approx(np.mean(scores[pain] > 0.9))


def test_intervals_do_not_narrow_when_a_persons_windows_repeat():
    people, values = np.arange(8), np.linspace(0, 1, 8)
    once = metrics.ratio_over_people(people, values)
    assert metrics.ratio_over_people(people.repeat(50), values.repeat(50)) == pytest.approx(once)
    assert once["low"] < 0.35 < 0.65 < once["high"]


def test_a_figure_that_the_data_cannot_give_is_none():
    assert metrics.auc_over_people(["a", "b"], [0, 0], [0.1, 0.2])["value"] is None
    assert metrics.poisson_upper_bound(0, 0) is None
    assert alert_figures([])["episodes_caught"]["value"] is None


@pytest.mark.parametrize("count", [0, 1, 7])
def test_poisson_bound_leaves_five_percent(count):
    assert stats.poisson.cdf(count, 23 * metrics.poisson_upper_bound(count, 23)) == pytest.approx(
        0.05
    )


def test_permutation_test_agrees_with_the_exact_one():
    better, worse = np.random.default_rng(1).normal([[0.5], [0]], 1, (2, 10))
    exact = stats.permutation_test(
        (better, worse),
        lambda a, b: np.mean(a - b),
        permutation_type="samples",
        alternative="greater",
    )
    assert metrics.permutation_p(better, worse) == pytest.approx(exact.pvalue, abs=0.01)


def test_alerts_are_counted_against_labelled_episodes():
    scores = np.zeros(1000)
    scores[100:130] = scores[400:430] = scores[600:603] = 1
    scores[900:] = np.nan
    tally = tally_at(timeline(scores, ((100, 130), (700, 730))), 0.5)
    assert tally.false_alerts == 1
    np.testing.assert_equal(tally.delays_s, (10, np.nan))
    assert tally.pain_free_hours * 3600 == pytest.approx(900 - 2 * 75)


def test_an_alert_just_before_pain_is_false_only_if_a_label_says_so():
    line = timeline([0] * 70 + [1] * 12 + [0] * 60, ((100, 110),))
    assert tally_at(line, 0.5).false_alerts == 0
    assert tally_at(replace(line, calm_ends_s=(82,)), 0.5).false_alerts == 1


def test_time_labelled_unknown_is_not_pain_free():
    line = replace(timeline([0] * 70 + [1] * 30 + [0] * 100), unknown_s=((60, 110),))
    tally = tally_at(line, 0.5)
    assert (tally.false_alerts, tally.pain_free_hours * 3600) == (0, pytest.approx(150))


def test_threshold_clears_sustained_false_signs_and_a_weak_head_cannot_alert():
    calm = timeline([0.1] * 500 + [0.8] * 20 + [0.1] * 100 + [0.99] * 3 + [0.1] * 100)
    levels = np.repeat([0.0, 1.0], 20)
    threshold, can_alert = choose_threshold(levels, np.repeat([0.1, 0.9], 20), [calm], Goals())
    assert can_alert
    assert 0.8 < threshold < 0.82
    assert not choose_threshold(levels, np.repeat([0.1, 0.7], 20), [calm], Goals())[1]


def test_a_face_may_alert_on_a_smaller_catch_but_not_on_luck():
    def can_alert(sensors, hits, count):
        scores = np.repeat([0.1, 0.9, 0.1], [count, hits, count - hits])
        goals = Goals().of_sensors(sensors)
        return choose_threshold(np.repeat([0.0, 1.0], count), scores, [], goals)[1]

    assert can_alert(["face", "eda"], 30, 100)
    assert not can_alert(["eda"], 30, 100)
    assert not can_alert(["face"], 1, 4)


def test_no_false_alert_leaves_an_interval_up_to_the_bound():
    rate = alert_figures([Tally(person, 1.5, 0, (), False) for person in "ab"])
    expected = {"value": 0, "low": 0, "high": 3.689 / 3}
    assert rate["false_alerts_per_hour"] == pytest.approx(expected, 0.01)


@pytest.mark.parametrize(("caught", "count"), [(3, 3), (0, 3), (1, 1), (2, 3), (17, 20)])
def test_one_episode_a_person_gives_the_exact_binomial_interval(caught, count):
    delays_s = [10.0] * caught + [np.nan] * (count - caught)
    tallies = [Tally(str(person), 1, 0, (s,), False) for person, s in enumerate(delays_s)]
    figure = alert_figures(tallies)["episodes_caught"]
    exact = stats.binomtest(caught, count).proportion_ci()
    assert (figure["low"], figure["high"]) == pytest.approx(exact, abs=0.015)


def test_a_few_people_who_agree_do_not_make_a_figure_certain():
    figures = alert_figures([Tally(person, 1, 0, (10.0,) * 20, False) for person in "abc"])
    assert figures["episodes_caught"]["low"] < 0.5
    assert figures["median_delay_s"] == {"value": 10, "low": None, "high": None}
    pain = np.arange(60) % 2
    assert metrics.auc_over_people(np.arange(60) % 3, pain, pain)["low"] < 0.5


def test_correlation_agrees_with_scipy():
    first, noise = np.random.default_rng(0).normal(size=(2, 60))
    figure = metrics.correlation_over_people(np.arange(60) % 6, first, first + noise)
    assert figure["value"] == pytest.approx(stats.pearsonr(first, first + noise)[0])


def test_werners_scaling_is_per_person_and_keeps_gaps():
    inputs = np.array([[1, 5], [3, 5], [10, np.nan], [30, np.nan]], float)
    scaled = z_scored_by_person(inputs, np.array(list("aabb")))
    np.testing.assert_equal(scaled, [[-1, 0], [1, 0], [-1, np.nan], [1, np.nan]])
