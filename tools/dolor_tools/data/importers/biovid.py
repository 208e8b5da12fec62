"""The BioVid Heat Pain Database, Part A: separate clips of 5.5 s."""

from pathlib import Path

from dolor.core.errors import InputError
from dolor.replay.readers.text import read_named_rows
from dolor_tools.data.importers.folders import find_below
from dolor_tools.data.importers.rows import Dataset, Stretch

LICENCE = "BioVid agreement: non-commercial research only"
_LEVELS = {"BL1": 0, "PA1": 1, "PA2": 2, "PA3": 3, "PA4": 4}
# The people who showed little or no response, whom many papers leave out.
_LOW_RESPONDERS = """
    082315_w_60 082414_m_64 082909_m_47 083009_w_42 083013_w_47 083109_m_60 083114_w_55
    091914_m_46 092009_m_54 092014_m_56 092509_w_51 092714_m_64 100514_w_51 100914_m_39
    101114_w_37 101209_w_61 101809_m_59 101916_m_40 111313_m_64 120614_w_61
"""
LOW_RESPONDERS = frozenset(_LOW_RESPONDERS.split())


def load(folder: Path) -> Dataset | None:
    tables = find_below(folder, "starting_point/samples.csv")
    if not tables:
        return None
    table, root = tables[0], tables[0].parent.parent
    # Raw signals come first: they are what a device's sensors give.
    signals = [root / name for name in ("biosignals_raw", "biosignals_filtered")]
    signals = [path for path in signals if path.is_dir()][:1]
    has_video = (root / "video").is_dir()
    if not signals and not has_video:
        raise InputError(f"{root}: BioVid's video and biosignals folders are both missing")
    rows = []
    for line, cells in read_named_rows(table, ("subject_name", "class_name", "sample_name")):
        subject, clip = cells["subject_name"], cells["sample_name"]
        if (level := _LEVELS.get(cells["class_name"])) is None:
            raise InputError(f"{table}: line {line}: unknown class {cells['class_name']!r}")
        rows.append(
            Stretch(
                subject,
                f"{subject}/{clip}",
                video=root / "video" / subject / f"{clip}.mp4" if has_video else None,
                signals=tuple(path / subject / f"{clip}_bio.csv" for path in signals),
                label="pain" if level else "none",
                level=level,
                extra={"low_responder": "yes" if subject in LOW_RESPONDERS else "no"},
            )
        )
    return Dataset("BioVid", "biovid", LICENCE, tuple(rows), clips=True)
