"""History as FHIR R4 Observations, the same whether they are downloaded or pushed."""

import uuid
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

import msgspec

from dolor_ward.exports import ROWS_PER_CHUNK, instant
from dolor_ward.history import History
from dolor_ward.rows import Alert, Entry, Event, Stay, TrendSpan
from dolor_ward.trend import is_assessed
from dolor_ward.words import one_line

# A URN, as the project owns no domain. LOINC's pain codes are for what a patient reports.
_NAMESPACE = uuid.UUID("6f1d0c52-7b1e-4f43-9a57-d01012a7e5c3")
CODE_SYSTEM = _NAMESPACE.urn
BED_SYSTEM, STAY_SYSTEM, NUMBER_SYSTEM = (
    uuid.uuid5(_NAMESPACE, name).urn for name in ("bed", "stay", "hospital number")
)
ABSENT_SYSTEM = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}
_REPORTED_SEVERITY = {"system": "http://loinc.org", "code": "72514-3"}
_ABSENT_CODES = {
    "no suitable model": "unsupported",
    "sensors cannot alert": "unsupported",
    "lead off": "error",
    "flat signal": "error",
    "stale data": "error",
}
MIN_GAP_S = 5
LEAD_S = 15  # the signs that raise an alarm come before it
Json = dict[str, Any]


def _concept(code: str, text: str, system: str = CODE_SYSTEM) -> Json:
    return {"coding": [{"system": system, "code": code}], "text": text}


_CODES = {
    code: _concept(code, text)
    for code, text in {
        "pain-signs": "Signs of pain, estimated by dolor",
        "pain-alarm": "Pain alarm",
        "technical-alarm": "Technical alarm",
        "alarm-mark": "A nurse's word on an alarm",
        "marked-false": "Alarm marked false",
        "marked-pain": "Alarm marked as real pain",
        "treatment": "Treatment given",
        "note": "Note",
        "command": "Action",
        "mean-score": "Mean score, 0 to 1",
        "peak-score": "Peak score, 0 to 1",
        "baseline": "Baseline",
        "profile": "Patient profile",
        "validated": "The model was validated on such patients",
        "study": "The study that validated the model",
        "simulated": "Simulated patient",
        "alarm-id": "The alarm's id",
        "priority": "Priority",
        "reason": "Reason",
        "struck-at": "Struck out at",
        "struck-by": "Struck out by",
        "struck-why": "Struck out because",
    }.items()
}


def bundle_chunks(history: History, bed: str, start: float, end: float) -> Iterator[bytes]:
    """Yield a `collection` Bundle, which holds no hospital number."""
    observer = Observer(history, bed)
    observations = chain(
        observer.estimates(history.spans(bed, start, end)),
        map(observer.event, history.events(bed, start, end)),
        map(observer.entry, history.entries(bed, start, end)),
    )
    entries = map(bundle_entry, observations)
    yield b'{"resourceType":"Bundle","type":"collection"'
    lead, closing = b',"entry":[', b"}"  # FHIR forbids an empty list
    while chunk := list(islice(entries, ROWS_PER_CHUNK)):
        yield lead + msgspec.json.encode(chunk)[1:-1]
        lead, closing = b",", b"]}"
    yield closing


def bundle_entry(observation: Json) -> Json:
    return {"fullUrl": f"urn:uuid:{observation['id']}", "resource": observation}


class Observer:
    """Reads one bed's rows as they now stand. With a `number_system`, under hospital numbers."""

    def __init__(self, history: History, bed: str, number_system: str | None = None) -> None:
        self._history, self._bed, self._number_system = history, bed, number_system
        self._device = {"type": "Device", "identifier": {"system": BED_SYSTEM, "value": bed}}
        self._stays: dict[str, Stay | None] = {}

    def observations_of(self, row: Event | Entry | TrendSpan) -> list[Json]:
        if isinstance(row, Event):
            return [self.event(row)]
        if isinstance(row, Entry):
            return [self.entry(row)]
        clauses = "WHERE bed = ? AND start < ? ORDER BY start DESC LIMIT 1"
        before = self._history.select(TrendSpan, clauses, row.bed, row.start)
        return list(self.estimates(iter([row]), *before))

    def estimates(
        self, spans: Iterator[TrendSpan], last: TrendSpan | None = None
    ) -> Iterator[Json]:
        for span in spans:
            if not span.silent:  # in a silent study, those who read the record must stay blind
                if last and last.stay == span.stay and span.start - last.end > MIN_GAP_S:
                    gap = self._period(span, f"gap {last.end}", last.end, span.start)
                    absent = _concept("not-performed", "no data", ABSENT_SYSTEM)
                    yield gap | {"dataAbsentReason": absent}
                yield self._estimate(span)
            last = span

    def _estimate(self, span: TrendSpan) -> Json:
        observation = self._period(span, str(span.start), span.start, span.end)
        parts: dict[str, Any] = {"baseline": span.baseline, **_labels(span)}
        if is_assessed(span):
            observation["valueCodeableConcept"] = _concept(span.state, span.state.replace("_", " "))
            parts |= {"mean-score": span.mean_score, "peak-score": span.peak_score}
        else:  # a value or a reason, never both (obs-6)
            reason = one_line(span.reason or "") or span.state.replace("_", " ")
            if span.state == "no_signs":
                reason = "baseline suspect" if span.can_alert else "sensors cannot alert"
            code = _ABSENT_CODES.get(reason, "temp-unknown")
            observation["dataAbsentReason"] = _concept(code, reason, ABSENT_SYSTEM)
        if model := one_line(span.model):
            observation["method"] = {"text": model}
        if span.state == "pain_signs" and (verdict := self._verdict_on(span)):
            observation |= _interpretation(verdict)
            parts["alarm-id"] = verdict.alert
        return observation | _components(parts)

    def event(self, event: Event) -> Json:
        key = f"alarm {event.id} {event.sequence} {event.event}"
        parts = {"alarm-id": event.id, "priority": event.priority, "reason": event.reason}
        return self._observation(event, key, _CODES[f"{event.kind}-alarm"], event.simulated) | {
            "status": "final",
            "device": self._device,
            "effectiveDateTime": instant(event.time),
            "valueCodeableConcept": _concept(event.event, event.event),
            **_performer(event.by),
            **_interpretation(self._verdicts.get(event.id)),
            **_components(parts | _labels(event)),
        }

    def entry(self, entry: Entry) -> Json:
        stay, note = self._stay(entry.stay), one_line(entry.note)
        simulated = bool(stay and stay.simulated)
        # Notes are plain strings throughout: an Annotation's text would be read as Markdown.
        parts: dict[str, Any] = {"simulated": simulated}
        value: Json
        if entry.kind == "score":
            code, value = _scale(entry.scale or ""), {"valueInteger": entry.total}
            parts["note"] = note
        elif entry.kind in ("false", "pain"):
            code = _CODES["alarm-mark"]
            value = {"valueCodeableConcept": _CODES[f"marked-{entry.kind}"]}
            parts["alarm-id"] = entry.alert
        else:
            code, value = _CODES[entry.kind], {"valueString": note or entry.title}
        if entry.struck is not None:
            parts["struck-at"] = instant(entry.struck)
            parts |= {"struck-by": entry.struck_by, "struck-why": entry.struck_why}
        return self._observation(entry, entry.key, code, simulated) | {
            "status": "final" if entry.struck is None else "entered-in-error",
            "effectiveDateTime": instant(entry.time),
            **value,
            **_performer(entry.by),
            **_components(parts),
        }

    def _period(self, span: TrendSpan, key: str, start: float, end: float) -> Json:
        return self._observation(span, key, _CODES["pain-signs"], span.simulated) | {
            "status": "preliminary",
            "device": self._device,
            "effectivePeriod": {"start": instant(start), "end": instant(end)},
        }

    def _observation(
        self, row: Event | Entry | TrendSpan, key: str, code: Json, simulated: bool
    ) -> Json:
        """Ids never change, so that a receiver can tell what it already has."""
        patient = {"system": STAY_SYSTEM, "value": f"{row.bed}/{row.stay}"}
        stay = self._stay(row.stay)
        if self._number_system and stay and stay.hospital_number:
            patient = {"system": self._number_system, "value": stay.hospital_number}
        return {
            "resourceType": "Observation",
            "id": str(uuid.uuid5(_NAMESPACE, f"{row.bed} {key}")),
            **({"meta": {"security": [_TEST_DATA]}} if simulated else {}),
            "code": code,
            "subject": {"type": "Patient", "identifier": patient},
        }

    def _stay(self, stay: str) -> Stay | None:
        if stay not in self._stays:
            self._stays[stay] = self._history.stay(self._bed, stay)
        return self._stays[stay]

    @cached_property
    def _verdicts(self) -> dict[str | None, Entry]:
        return self._history.verdicts(self._bed)

    def _verdict_on(self, span: TrendSpan) -> Entry | None:
        """A mark speaks for the signs of its own alarm, up to when it was made."""
        if not self._verdicts:
            return None
        clauses = "WHERE bed = ? AND kind = 'pain' AND raised < ? ORDER BY raised DESC LIMIT 1"
        for alarm in self._history.select(Alert, clauses, span.bed, span.end + LEAD_S):
            verdict = self._verdicts.get(alarm.id)
            if verdict and span.start < min(verdict.time, alarm.cleared or verdict.time):
                return verdict if alarm.stay == span.stay else None
        return None


def _labels(row: Event | TrendSpan) -> dict[str, Any]:
    labels = {"profile": row.profile, "validated": bool(row.study), "study": row.study}
    return labels | {"simulated": bool(row.simulated)}


def _components(parts: dict[str, Any]) -> Json:
    """FHIR forbids what is empty, so that is left out."""
    components = []
    for code, value in parts.items():
        if isinstance(value, bool):
            components.append({"code": _CODES[code], "valueBoolean": value})
        elif isinstance(value, float):
            components.append({"code": _CODES[code], "valueQuantity": {"value": value}})
        elif text := value and one_line(value):
            components.append({"code": _CODES[code], "valueString": text})
    return {"component": components}


def _performer(by: str | None) -> Json:
    name = one_line(by or "")
    return {"performer": [{"display": name}]} if name else {}


def _interpretation(verdict: Entry | None) -> Json:
    return {"interpretation": [_CODES[f"marked-{verdict.kind}"]]} if verdict else {}


def _scale(scale: str) -> Json:
    code = _concept(scale.replace(" ", "-"), f"{scale} total")
    if scale == "NRS":
        code["coding"].insert(0, _REPORTED_SEVERITY)
    return code
