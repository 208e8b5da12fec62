"""The one owner of the stay, whose face it is, the baselines and how far they are trusted."""

from dataclasses import replace

import numpy as np

from dolor.core import safety
from dolor.core.alerts import AlarmState
from dolor.core.baseline import Baseline, Baselines, FaceBaseline, new_signal_baselines
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.identity import Recogniser
from dolor.core.people import People, Person
from dolor.core.profiles import ProfileName
from dolor.core.records import (
    Assessment,
    BaselineStatus,
    Floats,
    Place,
    Reading,
    Sensor,
    Sighting,
    Window,
    is_watching,
)
from dolor.core.scoring import Scorer
from dolor.core.settings import Region
from dolor.core.snapshot import Snapshot, StoredPerson

_FIRST_ID = 0
_MIDDLE = Place(0.5, 0.375, 0.2)


class Patient:
    """Each face is compared with its own baseline and no other.

    The biosignals come from whoever lies in the bed. While that is in doubt they are compared
    with baselines learned since the doubt began.

    Parameters
    ----------
    stay : the id of this patient's time in the bed.
    baselines : from another recording. The first face seen is taken for that person's.
    """

    def __init__(self, stay: str = "", baselines: Baselines | None = None) -> None:
        self.stay = stay
        self.profile: ProfileName | None = None  # chosen at admission
        self.people = People()
        self.recogniser = Recogniser()
        given = dict(baselines or {})
        face = given.pop("face", None)
        self._signals = new_signal_baselines() | given
        self._confirmed_signals: list[Sensor] = []  # a nurse vouches only for those that exist
        self._signals_in_doubt: Baselines | None = None
        self._stranger = False  # someone new has come, and whoever was here is still missing
        self._signals_broke = True  # since everyone was last seen, so electrodes may have moved
        self._sensed_at_s: float | None = None
        if isinstance(face, FaceBaseline) and len(face.history):
            self.people = People([Person(_FIRST_ID, seen_s=safety.STAYED_S, baseline=face)])
            self.recogniser.expect(_FIRST_ID)

    @classmethod
    def restore(cls, stored: Snapshot, face_model: int, away_s: float) -> "Patient":
        """Go on after `away_s` seconds unwatched, which is infinite if nobody knows."""
        patient = cls(stored.alarms.stay)
        patient.profile, patient._confirmed_signals = stored.profile, stored.confirmed_signals
        for sensor, history in stored.signals.items():
            patient._signals[sensor].unpack(history)
        people = []
        for each in stored.people:
            if not each.templates and each.baseline and away_s > safety.LONG_ABSENCE_S:
                each.baseline = None  # nothing could show that it is the same person
            person = Person(each.id, each.place, each.place, None, safety.STAYED_S, each.chosen)
            person.looked_in_pain = each.looked_in_pain and not each.confirmed
            if each.baseline and stored.face_model == face_model:
                person.baseline.unpack(each.baseline)
                person.confirmed = each.confirmed
            templates = [np.frombuffer(t, np.float16).astype(np.float32) for t in each.templates]
            patient.recogniser.expect(
                each.id, templates, each.place, away_s, person.baseline.strain
            )
            people.append(person)
        patient.people = People(people)
        if away_s > safety.LONG_ABSENCE_S:
            patient._doubt_signals()
        return patient

    def snapshot(self, alarms: AlarmState, face_model: int) -> Snapshot:
        stayed = [person for person in self.people.candidates if person.has_stayed]
        people = [StoredPerson(id=person.id, place=person.place) for person in stayed]
        for stored, person in zip(people[:1], stayed, strict=False):
            stored.chosen, stored.confirmed = person.chosen, person.confirmed
            stored.looked_in_pain, stored.baseline = person.looked_in_pain, person.baseline.pack()
            templates = self.recogniser.templates(person.id)
            stored.templates = [template.astype(np.float16).tobytes() for template in templates]
        return Snapshot(
            alarms=alarms,
            face_model=face_model,
            profile=self.profile,
            people=people,
            signals={s: packed for s, each in self._signals.items() if (packed := each.pack())},
            confirmed_signals=self._confirmed_signals,
        )

    @property
    def likeliest(self) -> Person | None:
        """Who is taken to be in the bed: a newcomer, if one has come while another is missing."""
        candidates, in_view = self.people.candidates, self.people.in_view
        if self._stranger and in_view:
            return in_view[-1] if candidates[0].reading is None else in_view[0]
        return candidates[0] if candidates else None

    @property
    def baselines(self) -> Baselines:
        return self._baselines_of(self.likeliest)

    @property
    def ready(self) -> list[Sensor]:
        return [sensor for sensor, baseline in self.baselines.items() if baseline.ready]

    @property
    def baseline_status(self) -> BaselineStatus:
        if any(p.looked_in_pain and not p.confirmed for p in self.people.candidates):
            return "suspect"
        if not (ready := self.ready):
            return "learning"
        person = self.likeliest
        confirmed = [*self._confirmed_signals, *(["face"] if person and person.confirmed else [])]
        vouched = not (self._stranger or self._signals_in_doubt) and set(ready) <= set(confirmed)
        return "confirmed" if vouched else "unconfirmed"

    def assess(self, window: Window, scorer: Scorer) -> tuple[Assessment, list[Assessment]]:
        """Return the bed's assessment, and that of each candidate in view."""
        window = self._meet(window)
        candidates, in_view = self.people.candidates, self.people.in_view
        each = [self._assess(window, person.reading, person, scorer) for person in in_view]
        needed = [
            assessment
            if person is candidates[0]
            else self._as_bystander(person, assessment, scorer)
            for person, assessment in zip(in_view, each, strict=True)
        ]
        hidden = None
        if missing := self.people.missing:
            is_first = missing[0] is candidates[0]
            hidden = Fault.NOT_THE_PATIENT if is_first else Fault.SEVERAL_FACES
        if missing or not candidates:
            reading = Reading(None, hidden) if window.faces else window.readings.get("face")
            needed.insert(0, self._assess(window, reading, None, scorer))
        judged = [assessment for assessment in needed if assessment is not None]
        in_pain = [assessment for assessment in each if assessment.state == "pain_signs"]
        if in_pain:
            worst = max(in_pain, key=lambda assessment: assessment.score or 0)
            worst = replace(worst, face_hidden=hidden if "face" in worst.used else None)
        else:
            worst = next((a for a in judged if not is_watching(a)), judged[0])
        shown = replace(worst, face_unsettled=len(candidates) > 1, window=judged[0].window)
        return shown, each

    def learn(self, shown: Assessment, each: list[Assessment], in_episode: bool) -> None:
        """Learn from what `assess` returned, unless it was pain."""

        def is_restful(assessment: Assessment) -> bool:
            # With no baseline an episode could never be seen to end, so the first is learned.
            held = in_episode and assessment.state != "calibrating"
            return assessment.state != "pain_signs" and not held

        assert shown.window is not None
        for person, assessment in zip(self.people.in_view, each, strict=True):
            values = person.reading.values if person.reading else None
            if values is not None and is_restful(assessment):
                person.baseline.learn(shown.time_s, values)
        if is_restful(shown):
            for sensor, baseline in (self._signals_in_doubt or self._signals).items():
                reading = shown.window.readings.get(sensor)
                if reading is not None and reading.values is not None:
                    baseline.learn(shown.time_s, reading.values)

    def judge_baselines(self, scorer: Scorer) -> None:
        """Someone may have been in pain from the first moment that they were seen."""
        for person in self.people.candidates:
            if person.baseline.ready and person.baseline.median is not person.judged_median:
                person.judged_median = person.baseline.median
                person.looked_in_pain |= scorer.looks_like_pain(person.baseline.median)

    def confirm_baseline(self) -> None:
        status = self.baseline_status
        if status == "confirmed":
            raise InputError("already confirmed")
        if status == "learning":
            raise InputError("there is no baseline yet")
        if self._stranger or self._signals_in_doubt:
            raise InputError("first say which face is the patient's")
        for person in self.people.candidates:
            person.confirmed = person.baseline.ready
            person.looked_in_pain = False
        self._confirmed_signals = [sensor for sensor in self.ready if sensor != "face"]

    def reset_baseline(self) -> None:
        self._signals, self._confirmed_signals = new_signal_baselines(), []
        self._signals_in_doubt = self._signals_in_doubt and new_signal_baselines()
        for person in self.people:
            person.baseline = FaceBaseline()
            person.confirmed = person.looked_in_pain = False

    def choose_face(self, person_id: int) -> None:
        self.people.choose(person_id)
        self.recogniser.vouch_for(person_id)
        self._settle_doubt()

    def confine_to(self, region: Region) -> None:
        before = self.people.missing
        self.people.confine_to(region)
        if before and not self.people.missing:
            self._settle_doubt()

    def swap_face_baselines(self, others: dict[int, FaceBaseline]) -> dict[int, FaceBaseline]:
        """Change to another face model's baselines, by person, and return the present ones."""
        present = {person.id: person.baseline for person in self.people}
        for person in self.people:
            person.baseline = others.get(person.id, FaceBaseline())
            person.looked_in_pain &= not person.confirmed
            person.confirmed = False
        self.recogniser.lose_tracks()
        return present

    def _meet(self, window: Window) -> Window:
        """Return the window with its faces named, having brought everyone up to date."""
        faces, face = list(window.faces), window.readings.get("face")
        if any(each.template is not None for each in faces):
            self.people.aspect = window.aspect
            faces = self.recogniser.name(window.time_s, faces)
        elif not faces and face is not None and face.values is not None:  # stored features
            first = next(iter(self.people), Person(_FIRST_ID))
            faces = [Sighting(first.id, face, first.place or _MIDDLE)]
        else:
            self.recogniser.lose_tracks()
        self._stranger |= self.people.see(faces)
        self.recogniser.keep_only({person.id for person in self.people})
        self._follow_doubt(window)
        watched = {person.id for person in self.people.candidates}
        faces = [f if f.id in watched else replace(f, reading=Reading(None)) for f in faces]
        return replace(window, faces=tuple(faces))

    def _follow_doubt(self, window: Window) -> None:
        sensed = {sensor for sensor, each in window.readings.items() if each.values is not None}
        if sensed:
            if window.time_s - (self._sensed_at_s or window.time_s) > safety.LONG_ABSENCE_S:
                self._doubt_signals()
            self._sensed_at_s = window.time_s
        self._signals_broke |= not sensed - {"face"}
        if not self.people.missing:
            self._stranger, self._signals_in_doubt, self._signals_broke = False, None, False
        elif "face" not in window.readings:  # there is no camera to settle it
            self._settle_doubt()
        elif self._stranger and self._signals_broke:
            self._signals_in_doubt, self._signals_broke = new_signal_baselines(), False

    def _doubt_signals(self) -> None:
        """Only a face can show that it is the same patient. Without one, learn them again."""
        self._signals_in_doubt = new_signal_baselines()
        if not any(self.recogniser.templates(person.id) for person in self.people.candidates):
            self._settle_doubt()

    def _settle_doubt(self) -> None:
        if self._signals_in_doubt is not None:
            self._signals, self._signals_in_doubt = self._signals_in_doubt, None
            self._confirmed_signals = []
        self._stranger = False

    def _baselines_of(self, person: Person | None) -> Baselines:
        face: Baseline = person.baseline if person else FaceBaseline()
        return {"face": face, **(self._signals_in_doubt or self._signals)}

    def _assess(
        self, window: Window, face: Reading | None, person: Person | None, scorer: Scorer
    ) -> Assessment:
        if face is not None:
            window = replace(window, readings={**window.readings, "face": face})
        if person is not None:
            # A nurse may vouch for a resting face that few calm people have.
            person.baseline.limits = None if person.confirmed else scorer.calm_limits
        assessment = scorer.assess(window, self._baselines_of(person))
        presumed = person and any(f.presumed for f in window.faces if f.id == person.id)
        if presumed and assessment.state == "no_signs":  # either it is pain, or it is not them
            reason = Fault.NOT_THE_PATIENT
            return replace(assessment, state="cannot_assess", score=None, reason=reason)
        return assessment

    def _as_bystander(
        self, person: Person, assessment: Assessment, scorer: Scorer
    ) -> Assessment | None:
        """Return what a further face means for the bed. None: nothing, as for a calm visitor."""
        if is_watching(assessment):
            return assessment
        values: Floats | None = person.reading.values if person.reading else None
        lingers = person.has_stayed or person.in_view_s >= safety.STAYED_S
        in_doubt = lingers if values is None else scorer.looks_like_pain(values)
        in_doubt |= values is not None and assessment.reason == Fault.NOT_THE_PATIENT
        if not in_doubt:
            return None
        return replace(assessment, state="cannot_assess", score=None, reason=Fault.SEVERAL_FACES)
