"""The accuracy tables of the model card."""

from collections.abc import Iterator

from dolor_tools.measure.tables import Table
from dolor_tools.shipped.accuracy import actions, scenes
from dolor_tools.shipped.accuracy.portraits import portrait_lines
from dolor_tools.shipped.accuracy.skin import skin_lines, would_be_table
from dolor_tools.shipped.accuracy.study import GROUPS, Study
from dolor_tools.shipped.accuracy.videos import pain_free_lines, posed_lines

DATA_SETS = (
    "posed_pain",
    "everyday_faces",
    "pain_free_video",
    "london",
    "fairface",
    "fairface_lively",
)
_HEADER = ("Measure", "Result")


def accuracy_tables(study: Study) -> Iterator[Table]:
    acted = [*posed_lines(study), *scenes.view_lines(study), *scenes.held_lines(study)]
    yield Table("Acted pain: `posed_pain`", GROUPS, acted)
    yield Table("No calm baseline", GROUPS, list(scenes.arrival_lines(study)))
    yield Table("Harmless changes", GROUPS, list(scenes.harmless_lines(study)))
    yield Table("Portraits kept out of training", _HEADER, list(scenes.portrait_scene_lines(study)))
    yield Table("Pain-free video", _HEADER, list(pain_free_lines(study)))
    yield Table("Finding faces", _HEADER, list(portrait_lines(study)))
    yield Table("Action units", actions.HEADER, list(actions.unit_lines(study)))
    if results := study.bundle.manifest.results.get("skin_conductance"):
        yield Table("Heat pain in skin conductance", _HEADER, list(skin_lines(results)))
        yield would_be_table(results)
