"""Which nurse has taken which beds. It lapses by itself, so nobody is paged at home."""

from collections import defaultdict
from collections.abc import Iterable

from dolor_ward.database import Database


def take_beds(database: Database, nurse: str, beds: Iterable[str], ends: float) -> None:
    """Make these the nurse's beds, in place of any that they had."""
    with database.writing() as connection:
        connection.execute("DELETE FROM bed_nurses WHERE nurse = ?", (nurse,))
        rows = [(bed, nurse, ends) for bed in beds]
        connection.executemany("INSERT INTO bed_nurses VALUES (?, ?, ?)", rows)


def nurses_by_bed(database: Database, now: float) -> dict[str, dict[str, float]]:
    """Return each taken bed's nurses, and when their shifts end."""
    nurses: dict[str, dict[str, float]] = defaultdict(dict)
    for bed, name, ends in database.read(
        "SELECT bed, name, ends FROM bed_nurses JOIN users ON name = nurse"
        " WHERE ends > ? AND role != 'viewer' ORDER BY name",
        now,
    ):
        nurses[bed][name] = ends
    return dict(nurses)
