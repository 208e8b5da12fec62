"""The default head's recipe, on simulated pulses. It shows that it runs, not how well it does."""

import json

import numpy as np

from dolor_tools.shipped.eda_head import REPORTED_THRESHOLDS, build_eda_head
from tests.support.traces import noise, sweat, times

HEADER = "subject,recording,start,end,label\n"


def write_run(path, onsets_s, seed):
    times_s = times(240, 4)
    values = sweat(times_s, np.add(onsets_s, 1.5)) + noise(0.003, len(times_s), seed)
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.c_[times_s, values], "%.4f", ",", header="time,eda", comments="")


def test_arousal_that_looks_like_pain_keeps_the_head_from_alerting(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    heat, rest = tmp_path / "heat_eda", tmp_path / "rest_eda"
    onsets_s, labels, quiet = range(40, 190, 12), HEADER, HEADER
    for person in range(3):
        write_run(heat / f"{person}.csv", onsets_s, person)
        row = f"{person},{person}.csv,"
        labels += "".join(
            f"{row}{s - 5.5},{s},none\n{row}{s + 1},{s + 6.5},pain\n" for s in onsets_s
        )
        quiet += f"{row}205,240,none\n"
    write_run(rest / "a.csv", onsets_s, seed=9)
    (heat / "labels.csv").write_text(labels)
    (heat / "quiet.csv").write_text(quiet)
    (rest / "labels.csv").write_text(HEADER + "a,a.csv,,,none\n")

    head, results = build_eda_head(tmp_path)

    assert head.spec.sensors == ("eda",) and not head.spec.can_alert
    assert not any(name.startswith("eda.mean_us") for name in head.spec.inputs)
    for name in ("auc", "auc_against_quiet", "auc_shuffled"):
        assert results[name]["value"] > 0.95
    assert tuple(row["threshold"] for row in results["at_thresholds"]) == REPORTED_THRESHOLDS
    assert json.loads(json.dumps(results, allow_nan=False)) == results
