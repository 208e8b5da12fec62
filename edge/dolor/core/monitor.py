"""The only way in: samples and nurses' commands go in, assessments and alarm events come out."""

import copy
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

from dolor.core import commands
from dolor.core.alerts import Alarm, AlarmState, AlertPolicy
from dolor.core.baseline import Baselines, FaceBaseline
from dolor.core.bundle.codec import Bundle
from dolor.core.errors import InputError
from dolor.core.faults import Fault
from dolor.core.features import FeatureExtractor
from dolor.core.patient import Patient
from dolor.core.profiles import PROFILES, ProfileName
from dolor.core.records import (
    Assessment,
    BaselineStatus,
    FacePlace,
    Reading,
    Sample,
    Window,
)
from dolor.core.scoring import Scorer
from dolor.core.settings import MonitorSettings, Region
from dolor.core.snapshot import Snapshot
from dolor.core.vision.records import FaceModel, FaceView

Output = Assessment | Alarm


class Monitor:
    """Watches one bed. The service, replay, the demo, training and shadow runs all use it.

    Parameters
    ----------
    bundle : the model.
    settings : the `[bed]`, `[vision]` and `[alarms]` tables.
    patient : one that was stored, or that has baselines from another recording.
    alarms, resume_sequence : as for `AlertPolicy`.
    learns : False keeps the baselines as they are given, which suits a short clip.

    Examples
    --------
    >>> monitor = Monitor(load_bundle())
    >>> outputs = [output for sample in samples for output in monitor.push(sample)]
    """

    def __init__(
        self,
        bundle: Bundle,
        settings: MonitorSettings | None = None,
        patient: Patient | None = None,
        alarms: AlarmState | None = None,
        resume_sequence: int = 0,
        learns: bool = True,
    ) -> None:
        self._settings = settings = settings or MonitorSettings()
        self.latest: Assessment | None = None
        self._patient = patient or Patient()
        self._learns = learns
        # False leaves out, as NaN, face features that no head reads. A baseline gets them all the
        # same, since the next model may read them.
        self.measures_everything = True
        self._extractor = FeatureExtractor(bundle.face_model, settings.vision)
        self._policy = AlertPolicy(settings.alarms, alarms, resume_sequence)
        self._suit_patient(bundle)
        self._unscored: deque[Window] = deque()
        self._outputs: list[Output] = []
        self._faults: dict[str, str] = {}
        self._earlier_face: tuple[FaceModel, dict[int, FaceBaseline]] | None = None
        self._bed_region: Region | None = None  # a nurse's, in place of the setting
        self._patient.confine_to(self.bed_region)

    @classmethod
    def restore(
        cls,
        bundle: Bundle,
        settings: MonitorSettings,
        stored: Snapshot,
        away_s: float = 0,
        resume_sequence: int = 0,
    ) -> "Monitor":
        """Go on from a `snapshot`, after so long unwatched (infinite if that is not known)."""
        patient = Patient.restore(stored, bundle.face_model_id, away_s)
        monitor = cls(bundle, settings, patient, stored.alarms, resume_sequence)
        monitor._set_bed_region(stored.bed_region)
        return monitor

    @property
    def bundle(self) -> Bundle:
        return self._scorer.bundle

    @property
    def stay(self) -> str:
        return self._patient.stay

    @property
    def profile(self) -> ProfileName:
        return self._patient.profile or self._settings.bed.profile

    @property
    def baselines(self) -> Baselines:
        """What the next window will be compared with. Read them only."""
        return self._patient.baselines

    @property
    def baseline_status(self) -> BaselineStatus:
        return self._patient.baseline_status

    @property
    def alarm_state(self) -> AlarmState:
        """The open alarms and the timers. Read it only."""
        return self._policy.state

    @property
    def in_episode(self) -> bool:
        return self._policy.in_episode

    @property
    def bed_region(self) -> Region:
        return self._bed_region or self._settings.vision.bed_region

    @property
    def faces(self) -> tuple[FacePlace, ...]:
        return self._patient.people.places()

    @property
    def face(self) -> FaceView | None:
        """The patient's face in the newest frame, if it is being followed."""
        return self._view()[0]

    @property
    def face_fault(self) -> str | None:
        """Why the newest frame could not be used, if it could not."""
        return self._view()[1]

    @property
    def lasting(self) -> tuple:
        """What, if it changes, is worth a new `snapshot`."""
        patient = self._patient
        stayed = [(p.id, p.chosen) for p in patient.people.candidates if p.has_stayed]
        trust = patient.ready, patient.baseline_status
        return self.stay, self.profile, self._bed_region, stayed, trust, self.bundle.face_model

    def push(self, sample: Sample | Window | None) -> list[Output]:
        """Take a sample, or stored features. A `Tick` brings an assessment for each whole second
        that it passes, each followed by the alarm events that it caused.

        After a `ModelError` nothing is lost: `use` another model, and push None to catch up.
        """
        if isinstance(sample, Window):
            self._unscored.append(sample)
        elif sample is not None:
            self._unscored += self._extractor.push(sample)
        while self._unscored:
            self._assess(self._unscored[0])
            self._unscored.popleft()
        outputs, self._outputs = self._outputs, []
        return outputs

    def obey(self, command: commands.NurseCommand) -> list[Alarm]:
        """Carry the command out, or raise InputError having changed nothing."""
        self.check_stay(command)
        policy, events = self._policy, []
        match command:
            case commands.Acknowledge():
                events = policy.acknowledge(command.id, command.by, command.false_alarm)
            case commands.Pause():
                events = policy.pause(command.seconds, command.by)
            case commands.Resume():
                events = policy.resume(command.by)
            case commands.Care():
                policy.start_care(command.seconds)
            case commands.EndCare():
                policy.end_care()
            case commands.ConfirmBaseline():
                self._patient.confirm_baseline()
            case commands.ResetBaseline():
                self._patient.reset_baseline()
                self._earlier_face = None
                events = policy.end_episode()
            case commands.ChooseFace():
                self._patient.choose_face(command.face)
            case commands.SetBedRegion():
                self._set_bed_region(command.region)
            case commands.Admit():
                same_stay = command.next_stay == self.stay
                events = policy.end_episode() if same_stay else policy.discharge(command.by)
                self._begin_stay(command.next_stay, command.profile)
                policy.state.occupied = True
            case commands.Discharge():
                if command.next_stay == self.stay:
                    raise InputError("already discharged")
                events = policy.discharge(command.by)
                self._begin_stay(command.next_stay)
            case _:
                raise InputError("this bed cannot do that")
        return events + self._follow_faults()

    def check_stay(self, command: commands.NurseCommand) -> None:
        if command.stay not in (None, self.stay):
            raise InputError("meant for another stay: the bed has had a change of patient")

    def set_faults(self, reasons: Mapping[str, str]) -> list[Alarm]:
        """Name every fault of the device that stands now. Each keeps a technical alarm up."""
        self._faults = dict(reasons)
        return self._follow_faults()

    def report(self, cause: str, reason: str) -> list[Alarm]:
        """Raise a technical alarm for something that is over. It stays until acknowledged."""
        return self._policy.report(cause, reason)

    def use(self, bundle: Bundle, warm: "Monitor | None" = None) -> None:
        """Score with this model from the next window. `warm` is its `fork`, if it has had one."""
        if bundle.face_model != self.bundle.face_model:
            # A face baseline only holds for the network that measured it. The one that is left is
            # kept, as a rollback during an episode would otherwise learn pain for calm.
            model, earlier = self._earlier_face or (None, {})
            left = self._patient.swap_face_baselines(earlier if model == bundle.face_model else {})
            self._earlier_face = self.bundle.face_model, left
            if warm is None:
                self._extractor = self._extractor.fork(bundle.face_model)
            else:
                if [f.id for f in warm.faces] != [f.id for f in self.faces]:
                    self._earlier_face = None  # the two have not named people alike
                warm._patient.stay = self.stay
                self._extractor, self._patient = warm._extractor, warm._patient
            for index, window in enumerate(self._unscored):
                if "face" in window.readings:
                    window.readings["face"] = Reading(None, Fault.WARMING_UP)
                    self._unscored[index] = replace(window, faces=())
        self._scorer, self._extractor.skip = Scorer(bundle, self.profile), ()

    def fork(self, bundle: Bundle) -> "Monitor":
        """Return a monitor that goes on from here with another model, and shares nothing.

        If the face model is the same, it can be pushed this one's windows in place of samples.
        """
        other = Monitor(bundle, self._settings, copy.deepcopy(self._patient))
        other._policy = copy.deepcopy(self._policy)
        other._set_bed_region(self._bed_region)
        if bundle.face_model != self.bundle.face_model:
            other._extractor = self._extractor.fork(bundle.face_model)
            other._patient.swap_face_baselines({})
        return other

    def snapshot(self) -> Snapshot:
        """Return what `restore` needs."""
        snapshot = self._patient.snapshot(self._policy.state, self.bundle.face_model_id)
        snapshot.bed_region = self._bed_region
        return snapshot

    def _view(self) -> tuple[FaceView | None, str | None]:
        if self._extractor.face is None:
            return None, Fault.NO_FACE
        person = self._patient.likeliest
        return self._extractor.face.view(
            self._patient.recogniser.track(person.id) if person else None
        )

    def _set_bed_region(self, region: Region | None) -> None:
        self._bed_region = region
        self._extractor.look_in(self.bed_region)
        self._patient.confine_to(self.bed_region)

    def _assess(self, window: Window) -> None:
        patient, policy = self._patient, self._policy
        assessment, each = patient.assess(window, self._scorer)
        if self._learns:
            patient.judge_baselines(self._scorer)
            if not policy.in_care:
                patient.learn(assessment, each, policy.in_episode)
        baselines = [person.baseline for person in patient.people.candidates]
        settled = baselines and not any(each.learns_soon(window.time_s) for each in baselines)
        self._extractor.skip = (
            self._scorer.unread if settled and not self.measures_everything else ()
        )
        events = policy.update(assessment)
        self.latest = self._as_shown(assessment)
        self._outputs += [self.latest, *events, *self._follow_faults()]

    def _as_shown(self, assessment: Assessment) -> Assessment:
        policy, baseline = self._policy, self.baseline_status
        if baseline == "suspect" and assessment.state == "no_signs":
            reason = Fault.SUSPECT_BASELINE
            assessment = replace(assessment, state="cannot_assess", score=None, reason=reason)
        elif policy.in_care and assessment.state in ("no_signs", "pain_signs"):
            assessment = replace(assessment, state="care")
        return replace(
            assessment,
            baseline=baseline,
            in_episode=policy.in_episode,
            pause_left_s=policy.state.pause_left_s,
            care_left_s=policy.state.care_left_s,
        )

    def _follow_faults(self) -> list[Alarm]:
        reasons = dict(self._faults)
        if self.baseline_status == "suspect":
            reasons["baseline"] = f"{Fault.SUSPECT_BASELINE}: assess, then confirm it or reset it"
        return self._policy.set_faults(reasons)

    def _begin_stay(self, stay: str | None, profile: ProfileName | None = None) -> None:
        self._patient = Patient(str(uuid.uuid4()) if stay is None else stay)
        self._earlier_face = None
        self._patient.profile = profile
        self._patient.confine_to(self.bed_region)
        self._extractor.forget_face()
        self._suit_patient(self.bundle)

    def _suit_patient(self, bundle: Bundle) -> None:
        self._policy.state.stay = self.stay
        self._scorer = Scorer(bundle, self.profile)
        ignored = PROFILES[self.profile].ignored_sensors
        self._extractor.ignore((*self._settings.bed.ignore, *ignored))
