"""The skin-conductance head's figures, which were measured on people left out as it was built."""

from collections.abc import Iterator
from typing import Any

from dolor_tools.measure.tables import Table, interval
from dolor_tools.shipped.accuracy.portraits import Line


def skin_lines(results: dict[str, Any]) -> Iterator[Line]:
    title = f"AUC on `heat_eda`, window alone, each of {results['people']} people left out"
    yield title, interval(results["auc"], ".3f")
    yield "The same against `quiet.csv`", interval(results["auc_against_quiet"], ".3f")
    yield "The first, with the windows shuffled", interval(results["auc_shuffled"], ".3f")


def would_be_table(results: dict[str, Any]) -> Table:
    rows = [
        [
            f"{row['threshold']:.2f}",
            interval(row["pain_windows_over"], ".0%"),
            interval(row["pulse_trains_caught"], ".0%"),
            interval(row["rest_windows_over"], ".0%"),
            interval(row["rest_alerts_per_hour"], ".2f"),
        ]
        for row in results["at_thresholds"]
    ]
    header = ["Threshold", "Pulses over it", "Runs of pulses caught", "`rest_eda` windows over it"]
    return Table("If skin conductance alone could alert", [*header, "False alerts an hour"], rows)
