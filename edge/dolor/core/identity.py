"""Saying which person each followed face is. When in doubt, it is somebody new.

Looks alone cannot do it: a grimace changes a template as much as another face does. So a face
that was followed alone and without a break stays the same person, and looks decide the rest.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dolor.core import safety
from dolor.core.baseline import STRAIN_COLUMNS
from dolor.core.faults import Fault
from dolor.core.records import WINDOW_S, Floats, Place, Reading, Sighting

MAX_TEMPLATES, KEPT_TEMPLATES = 12, 4  # the first few stay, and the rest take turns
_DOUBTED = Reading(None, Fault.NOT_THE_PATIENT)


@dataclass(eq=False, slots=True)
class _Known:
    id: int
    templates: list[Floats]
    place: Place | None  # where they last looked like themselves
    turn: complex = complex(math.nan)
    track: int | None = None
    first_seen_s: float = -math.inf
    last_seen_s: float = -math.inf
    clean_from_s: float = -math.inf  # before then the track's window holds someone else
    unlike_s: int = 0
    usual_strain: float = math.nan
    on_screen: bool = False  # their track has changed faces before, as a television's does

    def likeness(self, face: Sighting) -> float:
        if face.template is None:
            return 0.0
        return max((float(each @ face.template) for each in self.templates), default=0.0)

    def is_disguised(self, face: Sighting) -> bool:
        """Whether this would be them grimacing or turned, and so not look like them."""
        turned = abs(face.turn - self.turn) > safety.TURNED_EYE_SPANS and not self.is_closer(face)
        return turned or self.is_grimacing(face)

    def is_grimacing(self, face: Sighting) -> bool:
        return _strain(face) - self.usual_strain >= safety.DISGUISING_STRAIN

    def is_closer(self, face: Sighting) -> bool:
        """Someone who leans over the bed is nearer to the camera than the patient."""
        return self.place is not None and face.place.span > safety.CLOSER_RATIO * self.place.span

    def was_near(self, face: Sighting, eye_spans: float = safety.NEAR_EYE_SPANS) -> bool:
        return self.place is None or self.place.spans_to(face.place) < eye_spans


class Recogniser:
    """Turns sightings of tracks into sightings of people, which hold no template."""

    def __init__(self) -> None:
        self._known: list[_Known] = []
        self._next_id = 1

    def expect(
        self,
        person: int,
        templates: Sequence[Floats] = (),
        place: Place | None = None,
        away_s: float = math.inf,
        usual_strain: float = math.nan,
    ) -> None:
        """Know someone from before. With no template they are whoever is first seen there."""
        known = _Known(
            person, list(templates), place, last_seen_s=-away_s, usual_strain=usual_strain
        )
        self._known.append(known)
        self._next_id = max(self._next_id, person + 1)

    def templates(self, person: int) -> list[Floats]:
        return next((known.templates for known in self._known if known.id == person), [])

    def track(self, person: int) -> int | None:
        return next((known.track for known in self._known if known.id == person), None)

    def vouch_for(self, person: int) -> None:
        """Take a nurse's word that this is a person, and no picture on a screen."""
        for known in self._known:
            known.on_screen &= known.id != person

    def keep_only(self, people: Collection[int]) -> None:
        self._known = [known for known in self._known if known.id in people]

    def lose_tracks(self, live: Collection[int] = ()) -> None:
        for known in self._known:
            known.track = known.track if known.track in live else None

    def name(self, time_s: float, faces: Sequence[Sighting]) -> list[Sighting]:
        self.lose_tracks([face.id for face in faces])
        named = [self._name(time_s, face, len(faces) == 1) for face in faces]
        # A track whose person was claimed by a later one gets a name in the next window.
        return [
            each for each, face in zip(named, faces, strict=True) if self.track(each.id) == face.id
        ]

    def _name(self, time_s: float, face: Sighting, alone: bool) -> Sighting:
        own = next((known for known in self._known if known.track == face.id), None)
        better = self._better_match(time_s, face, own)
        formerly = None
        if better is not None:
            if own is not None and own.first_seen_s > better.last_seen_s:
                formerly = own.id  # the newcomer turns out to be someone who was missing
                self._known.remove(own)
            elif own is not None:
                own.track, better.clean_from_s = None, time_s + WINDOW_S
            own = better
            own.track, own.unlike_s = face.id, 0
        elif own is None or own.unlike_s >= safety.REPLACED_AFTER_S:
            replaced, own = own, _Known(self._next_id, [], face.place, face.turn, face.id, time_s)
            if replaced is not None:
                replaced.track, replaced.on_screen, own.on_screen = None, True, True
            self._known.append(own)
            self._next_id += 1
        wary = (
            not alone
            or face.was_gone
            or any(
                other is not own and time_s - other.last_seen_s < safety.SHORT_ABSENCE_S
                for other in self._known
            )
        )
        trusted = self._check(own, face, wary) and time_s >= own.clean_from_s
        own.last_seen_s = time_s
        reading = face.reading if trusted or face.reading.values is None else _DOUBTED
        presumed = own.is_grimacing(face) and own.likeness(face) < safety.OTHER_PERSON_LIKENESS
        return Sighting(own.id, reading, face.place, formerly=formerly, presumed=presumed)

    def _better_match(self, time_s: float, face: Sighting, own: _Known | None) -> _Known | None:
        def fits(known: _Known) -> bool:
            likeness = known.likeness(face)
            sure = likeness >= safety.SAME_PERSON_LIKENESS
            if known.track is not None:
                # Their track may have left the pillow on a face that leaned over them.
                return own is None and sure and known.was_near(face, 0.8) and known.unlike_s > 0
            if not known.templates:
                return own is None and known.was_near(face)
            if own is not None and own.first_seen_s <= known.last_seen_s:
                return sure and likeness > own.likeness(face) + safety.LIKENESS_MARGIN
            away_s = (own.first_seen_s if own else time_s) - known.last_seen_s
            fresh = own is None or time_s - own.first_seen_s <= 2 * WINDOW_S
            just_there = fresh and away_s <= safety.SHORT_ABSENCE_S and known.was_near(face)
            alike = likeness >= safety.OTHER_PERSON_LIKENESS
            return sure or (
                just_there
                and not (known.unlike_s or known.on_screen)
                and (alike or known.is_disguised(face))
            )

        fitting = [known for known in self._known if known is not own and fits(known)]
        return max(fitting, key=lambda known: known.likeness(face), default=None)

    def _check(self, own: _Known, face: Sighting, wary: bool) -> bool:
        """Say whether the face being followed still is this person, and learn how they look."""
        usable = face.reading.values is not None
        if face.template is None or (own.templates and not usable):
            return True
        likeness = own.likeness(face) if own.templates else safety.SAME_PERSON_LIKENESS
        if own.on_screen and likeness < safety.SAME_PERSON_LIKENESS:
            own.unlike_s += 1
            return False
        if likeness < safety.OTHER_PERSON_LIKENESS and (wary or own.is_closer(face)):
            own.unlike_s = 0 if own.is_disguised(face) else own.unlike_s + 1
            return not own.unlike_s
        own.place, own.turn, own.unlike_s = face.place, face.turn, 0
        # It falls at once and rises over minutes, so that pain does not become usual.
        own.usual_strain = float(np.fmin(own.usual_strain + 0.002, _strain(face)))
        if likeness < safety.NEW_LOOK_LIKENESS:
            own.templates.append(face.template.astype(np.float32))
            del own.templates[
                KEPT_TEMPLATES : KEPT_TEMPLATES + (len(own.templates) > MAX_TEMPLATES)
            ]
        return True


def _strain(face: Sighting) -> float:
    values = face.reading.values
    return math.nan if values is None else float(values[STRAIN_COLUMNS].sum())
