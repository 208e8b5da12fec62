"""The accuracy tables of the model card."""

from collections.abc import Iterator

from dolor_tools.measure.tables import Table
from dolor_tools.shipped.accuracy.portraits import portrait_lines
from dolor_tools.shipped.accuracy.skin import skin_lines, would_be_table
from dolor_tools.shipped.accuracy.videos import Trial, pain_free_lines, posed_table

_HEADER = ("Measure", "Result")


def accuracy_tables(trial: Trial) -> Iterator[Table]:
    yield posed_table(trial)
    yield Table("No pain", _HEADER, list(pain_free_lines(trial)))
    yield Table("Finding faces", _HEADER, list(portrait_lines(trial.data, trial.bundle.face_model)))
    if results := trial.bundle.manifest.results.get("skin_conductance"):
        yield Table("Heat pain in skin conductance", _HEADER, list(skin_lines(results)))
        yield would_be_table(results)
