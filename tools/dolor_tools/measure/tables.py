"""Figures as tables of text, for the terminal, the report and the model card alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dolor_tools.measure.metrics import Figure

NONE = "-"
FIGURE_HEADER = ("Measure", "Value (95% interval over people)")
Results = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def text(self) -> str:
        lines = [[_printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([self.title, *body, self.note]).rstrip()

    def markdown(self) -> str:
        lines = [self.header, ["-"] * len(self.header), *self.rows]
        cells = ([_printable(cell).replace("|", r"\|") for cell in line] for line in lines)
        body = [f"| {' | '.join(line)} |" for line in cells]
        return "\n".join([f"### {self.title}", "", *body, "", self.note]).rstrip()


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def number(value: float | None, form: str) -> str:
    return NONE if value is None else format(value, form)


def interval(figure: Figure, form: str) -> str:
    value, low, high = (number(figure[part], form) for part in ("value", "low", "high"))  # type: ignore[literal-required]
    return value if NONE in (low, high) else f"{value} ({low} to {high})"


def figure_rows(results: Results) -> Iterator[tuple[str, str]]:
    yield "AUC", interval(results["auc"], ".3f")
    yield "Balanced accuracy, at score 0.5", interval(results["balanced_accuracy"], ".1%")
    yield "Hit rate, at the threshold", interval(results["hit_rate"], ".1%")
    yield "False acceptance, at the threshold", interval(results["false_acceptance"], ".1%")
    yield from alert_rows(results)


def alert_rows(results: Results) -> Iterator[tuple[str, str]]:
    if "time_assessed" in results:
        yield "Time assessed", interval(results["time_assessed"], ".1%")
        yield "Time able to alert", interval(results["time_able_to_alert"], ".1%")
    yield f"Episodes caught, of {results['episodes']}", interval(results["episodes_caught"], ".1%")
    yield "Median delay, s", interval(results["median_delay_s"], ".1f")
    hours, joined = results["pain_free_hours"], results["pain_free_hours_from_clips"]
    clips = f" ({joined:.2f} h of it clips end to end)" if joined else ""
    yield "False alerts", f"{results['false_alerts']} in {hours:.2f} pain-free h{clips}"
    yield "False alerts an hour", interval(results["false_alerts_per_hour"], ".2f")
    yield "Its upper 95% bound", number(results["false_alerts_per_hour_bound"], ".2f")


def thresholds_table(title: str, rows: Sequence[Results]) -> Table:
    forms = {
        "threshold": ".2f",
        "hit_rate": ".1%",
        "false_acceptance": ".1%",
        "episodes_caught": ".1%",
        "false_alerts": "d",
        "false_alerts_per_hour": ".2f",
    }
    header = [key.replace("_", " ").capitalize() for key in forms]
    return Table(title, header, [[number(row[k], f) for k, f in forms.items()] for row in rows])


def evaluation_tables(results: Results) -> Iterator[Table]:
    silent = results["time_able_to_alert"]["value"] == 0
    yield Table(
        f"{results['dataset']}: {results['method']}",
        FIGURE_HEADER,
        [
            ("People", str(results["people"])),
            (
                "Labelled windows scored",
                f"{results['scored_pain_windows']} pain and {results['scored_no_pain_windows']} "
                f"no pain, of {results['labelled_windows']}",
            ),
            *figure_rows(results),
        ],
        "These sensors could never alert, so the lack of false alerts proves nothing." * silent,
    )
    if results["training_people"]:
        yield Table(
            "People who trained the model",
            ["Person", "Known by"],
            list(results["training_people"].items()),
            "A model flatters those it learned from. Leave them out with --without, or --unseen.",
        )
    if "against" in results:
        yield _against_table(results)
    if results["by_sensor"]:
        yield _sensors_table(results["by_sensor"])
    if results["unreadable"]:
        yield Table("Left out", ["Recording and cause"], [[text] for text in results["unreadable"]])
    if results["not_assessed"]:
        yield unassessed_table(results)
    yield thresholds_table("Would-be alerts at each threshold", results["at_thresholds"])
    if results["by_level"]:
        yield _windows_table("Each pain level against no pain", "level", results["by_level"])
    if responders := results["by_level_without_low_responders"]:
        yield _windows_table("The same, without the low responders", "level", responders)
    if intensity := results["intensity"]:
        rows = [
            (key.replace("_", " ").capitalize(), interval(intensity[key], ".2f"))
            for key in intensity
        ]
        yield Table("Intensity, against the labelled level", FIGURE_HEADER, rows)
    if results["by_expression"]:
        expressions = [
            (row["expression"], str(row["windows"]), interval(row["over_threshold"], ".1%"))
            for row in results["by_expression"]
        ]
        yield Table("Expressions", ["Expression", "Windows", "Over the threshold"], expressions)
    if "classifiers" in results:
        yield _windows_table(
            "Classifiers, by person left out", "classifier", results["classifiers"]
        )
    if calls := results.get("histogram_rule"):
        yield Table(
            "The histogram rule's three classes, by person left out",
            ["Labelled", *(f"Called {name}" for name in calls)],
            [(name, *map(str, counts.values())) for name, counts in calls.items()],
        )
    if "werner" in results:
        yield from _werner_tables(results["werner"])


def unassessed_table(results: Results) -> Table:
    rows = [(reason, f"{part:.1%}") for reason, part in results["not_assessed"].items()]
    return Table("Time not assessed", ["Reason", "Share"], rows)


def _against_table(results: Results) -> Table:
    rival = results["against"]
    gain = rival["auc_gain"]
    verdict = "Neither is shown to rank pain better"
    if (gain["low"] or 0) > 0 or (gain["high"] or 0) < 0:
        verdict = f"{(results if gain['low'] > 0 else rival)['model']} ranks pain better"
    return Table(
        "Both models, on the same people",
        ["Measure", results["model"], rival["model"]],
        [
            (*own, theirs)
            for own, (_, theirs) in zip(figure_rows(results), figure_rows(rival), strict=True)
        ],
        f"{verdict}. AUC gain over the {rival['shared_windows']} windows that both scored: "
        f"{interval(gain, '+.3f')}",
    )


def _sensors_table(rows: Sequence[Results]) -> Table:
    lines = [
        (
            *(row["sensor"], f"{row['share']:.0%}", interval(row["auc_alone"], ".3f")),
            interval(row["auc_lost_without"], "+.3f"),
        )
        for row in rows
    ]
    header = ["Sensor", "Share of importance", "AUC alone", "AUC lost without it"]
    return Table("Each sensor, on people who did not train the model", header, lines)


def people_table(results: Results, counted: str = "Windows") -> Table:
    header = ["Person", counted, "AUC", "Balanced accuracy", "Time assessed", "Episodes caught"]
    rows = [
        (
            *(row["person"], str(row["windows"]), number(row["auc"], ".3f")),
            *(number(row["balanced_accuracy"], ".1%"), f"{row['time_assessed']:.1%}"),
            f"{row['episodes_caught']} of {row['episodes']}",
            f"{row['false_alerts']} in {row['pain_free_hours']:.2f} h",
        )
        for row in results["by_person"]
    ]
    return Table("Each person", [*header, "False alerts"], rows)


def _windows_table(title: str, key: str, rows: Sequence[Results]) -> Table:
    header = [key.capitalize(), "AUC", "Balanced accuracy", "Hit rate", "False acceptance"]
    lines = [
        [
            row[key] if isinstance(row[key], str) else f"{row[key]:g}",
            interval(row["auc"], ".3f"),
            interval(row["balanced_accuracy"], ".1%"),
            *(number(row[rate]["value"], ".1%") for rate in ("hit_rate", "false_acceptance")),
        ]
        for row in rows
    ]
    if key == "classifier":
        header.append("p (forest is better)")
        for line, row in zip(lines, rows, strict=True):
            line.append(number(row["p_forest_better"], ".3g"))
    return Table(title, header, lines)


def _werner_tables(werner: Results) -> Iterator[Table]:
    titles = {
        "table_i": ("Werner's Table I: video", "the first row"),
        "table_ii": ("Werner's Table II: modalities", "the best row that it includes"),
    }
    for key, (title, rival) in titles.items():
        if not (rows := werner[key]):
            continue
        header = [
            f"Level {cell['level']:g} {'gen.' if cell['protocol'] == 'generic' else 'p.-s.'}"
            for cell in rows[0]["cells"]
        ]
        specific = f" p.-s.: person-specific, 10 folds x {werner['repeats']}."
        note = (
            "Mean accuracy over people in %, no pain against each level; [published, on BioVid].\n"
            f"gen.: person left out.{specific if werner['repeats'] else ''}\n"
            f"Beats {rival} by the permutation test: * p<0.05, ** p<0.01, *** p<0.001.\n"
            f"{werner['scaling']}"
        )
        lines = [[row["name"], *map(_werner_cell, row["cells"])] for row in rows]
        yield Table(title, ["", *header], lines, note)


def _werner_cell(cell: Results) -> str:
    stars = "*" * sum((cell["p"] or 1) < limit for limit in (0.05, 0.01, 0.001))
    published = f" [{100 * cell['published']:.1f}]" if cell["published"] else ""
    return number(cell["accuracy"]["value"], ".1%").rstrip("%") + stars + published
