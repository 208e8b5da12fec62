"""The people seen at a bed, and which of them could be the patient.

A portrait and a sedated patient are equally still, and either may be seen first. So until a nurse
chooses, every face that stays is a candidate, and none stops being one by a timer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dolor.core import safety
from dolor.core.baseline import FaceBaseline
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.records import FacePlace, Place, Reading, Sighting
from dolor.core.settings import Region

MAX_PEOPLE = 8
_HOME_WEIGHT = 0.05  # of each second's place, so it follows over 20 s


@dataclass(eq=False, slots=True)
class Person:
    id: int
    place: Place | None = None
    home: Place | None = None  # where they have mostly been of late
    reading: Reading | None = None  # None while they are not in view
    seen_s: int = 0  # plainly enough to be sure that it is a face
    in_view_s: int = 0  # without a break, plainly or not
    chosen: bool = False
    ruled_out: bool = False  # they have been seen beside the face that a nurse chose
    baseline: FaceBaseline = field(default_factory=FaceBaseline)
    confirmed: bool = False
    looked_in_pain: bool = False  # it stays set: only a nurse can say what they saw
    judged_median: object = None  # the baseline when it was last asked that

    @property
    def has_stayed(self) -> bool:
        return self.chosen or self.seen_s >= safety.STAYED_S


class People:
    def __init__(self, people: Sequence[Person] = ()) -> None:
        self._people = list(people)  # those who have stayed come first, in that order
        self.aspect = 4 / 3
        self.region: Region = (0, 0, 1, 1)

    def __iter__(self) -> Iterator[Person]:
        return iter(self._people)

    @property
    def candidates(self) -> list[Person]:
        """All who could be the patient, in view or not, the likeliest first."""
        return [
            person
            for person in self._people
            if not person.ruled_out and (person.has_stayed or person.reading is not None)
        ]

    @property
    def in_view(self) -> list[Person]:
        return [person for person in self.candidates if person.reading is not None]

    @property
    def missing(self) -> list[Person]:
        return [person for person in self.candidates if person.reading is None]

    def see(self, faces: Sequence[Sighting]) -> bool:
        """Take one window's sightings. Return whether someone new has come while one is missing."""
        merged = {face.formerly for face in faces}
        self._people = [person for person in self._people if person.id not in merged]
        sightings, known = {face.id: face for face in faces}, {p.id for p in self._people}
        new = [Person(face.id, home=face.place) for face in faces if face.id not in known]
        self._people += new
        for person in self._people:
            self._move(person, sightings.get(person.id))
        self._people.sort(key=lambda person: (not person.chosen, not person.has_stayed))
        first = self._people[0] if self._people else None
        if first is not None and first.chosen and first.reading is not None:
            for person in self._people[1:]:
                person.ruled_out |= person.reading is not None
        while len(self._people) > MAX_PEOPLE:
            absent = [person for person in self._people[1:] if person.reading is None]
            self._people.remove(min(absent, key=lambda p: p.has_stayed and not p.ruled_out))
        return bool(new and self.missing)

    def choose(self, person_id: int) -> Person:
        person = next((person for person in self._people if person.id == person_id), None)
        if person is None or person.reading is None:
            raise InputError("that face is not in view")
        if person.chosen and len(self.candidates) == 1:
            raise InputError("already chosen")
        # One who is out of view may be this very person, unrecognised, and must not be ruled out.
        others = [p for p in self._people if p is not person and p.reading is not None]
        self._people = [person, *others]
        for each in self._people:
            each.chosen, each.ruled_out = each is person, each is not person
        return person

    def confine_to(self, region: Region) -> None:
        """Forget everyone who was last seen outside the bed region."""
        self.region = left, top, right, bottom = region
        self._people = [
            person
            for person in self._people
            if (at := person.place) is None
            or (left <= at.x <= right and top <= at.y * self.aspect <= bottom)
        ]
        if not any(person.chosen for person in self._people):
            for person in self._people:
                person.ruled_out = False

    def places(self) -> tuple[FacePlace, ...]:
        candidates = self.candidates
        return tuple(
            FacePlace(
                person.id,
                round(at.x, 3),
                round(at.y * self.aspect, 3),
                round(1.6 * at.span, 3),
                "patient" if person.chosen else "other" if person.ruled_out else "candidate",
                person.reading is not None,
            )
            for person in self._people
            if (at := person.place) and (person.reading is not None or person in candidates)
        )

    def _move(self, person: Person, face: Sighting | None) -> None:
        if face is None:
            if person.reading is not None:
                self._judge_going(person)
            person.reading, person.in_view_s = None, 0
            return
        person.reading, person.place = face.reading, face.place
        person.home = (person.home or face.place).towards(face.place, _HOME_WEIGHT)
        # A face in a photograph across the room is far smaller than an infant's by a parent's.
        largest = max(p.place.span for p in self._people if p.place and p.reading is not None)
        if face.place.span >= safety.MIN_SIZE_SHARE * largest:
            person.in_view_s += 1
            person.seen_s += face.reading.reason in (None, Fault.TOO_SMALL)

    def _judge_going(self, person: Person) -> None:
        """A visitor moves off. A face that vanishes where it lay may be the patient's, covered."""
        first = self.candidates[0] if self.candidates else person
        if first is person or not (person.place and person.home and first.home):
            return
        left, top, right, bottom = self.region
        middle = Place((left + right) / 2, (top + bottom) / 2 / self.aspect, 1)
        more_central = middle.spans_to(person.home) < middle.spans_to(first.home)
        could_be_in_the_bed = more_central and person.home.span > first.home.span
        moved = person.home.spans_to(person.place) >= safety.LEFT_EYE_SPANS
        if moved and not could_be_in_the_bed:
            person.seen_s = 0
        elif could_be_in_the_bed and not moved and person.seen_s:
            person.seen_s = safety.STAYED_S
