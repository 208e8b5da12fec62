"""History as a FHIR R4 Bundle of Observations."""

import uuid
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from dolor_ward.exports import ROWS_PER_CHUNK, instant
from dolor_ward.history import History
from dolor_ward.rows import Entry, TrendSpan
from dolor_ward.trend import is_assessed

# A URN, as the project owns no domain. LOINC's pain codes are for what a patient reports.
_NAMESPACE = uuid.UUID("6f1d0c52-7b1e-4f43-9a57-d01012a7e5c3")
CODE_SYSTEM = _NAMESPACE.urn
BED_SYSTEM = uuid.uuid5(_NAMESPACE, "bed").urn
STAY_SYSTEM = uuid.uuid5(_NAMESPACE, "stay").urn
ABSENT_SYSTEM = "http://terminology.hl7.org/CodeSystem/data-absent-reason"
_REPORTED_SEVERITY = {"system": "http://loinc.org", "code": "72514-3"}
_ABSENT_CODES = {
    "no suitable model": "unsupported",
    "sensors cannot alert": "unsupported",
    "lead off": "error",
    "flat signal": "error",
    "stale data": "error",
}
MIN_GAP_S = 5
Json = dict[str, Any]


def bundle_chunks(history: History, bed: str, start: float, end: float) -> Iterator[bytes]:
    scores = (_score(e) for e in history.entries(bed, start, end) if e.kind == "score")
    observations = chain(_estimates(history.spans(bed, start, end)), scores)
    entries = ({"fullUrl": f"urn:uuid:{o['id']}", "resource": o} for o in observations)
    yield b'{"resourceType":"Bundle","type":"collection"'
    lead, closing = b',"entry":[', b"}"  # FHIR forbids an empty list
    while chunk := list(islice(entries, ROWS_PER_CHUNK)):
        yield lead + msgspec.json.encode(chunk)[1:-1]
        lead, closing = b",", b"]}"
    yield closing


def _concept(code: str, text: str, system: str = CODE_SYSTEM) -> Json:
    return {"coding": [{"system": system, "code": code}], "text": text}


_ESTIMATE = _concept("pain-signs", "Signs of pain, estimated by dolor")
_PARTS = {
    code: _concept(code, text)
    for code, text in {
        "mean-score": "Mean score, 0 to 1",
        "peak-score": "Peak score, 0 to 1",
        "baseline": "Baseline",
        "profile": "Patient profile",
        "validated": "The model was validated for this profile",
        "simulated": "Simulated patient",
    }.items()
}


def _observation(source: TrendSpan | Entry, key: object, code: Json) -> Json:
    """Ids repeat from one export to the next, so that a receiver can tell what it already has."""
    stay = f"{source.bed}/{source.stay}".rstrip("/")
    return {
        "resourceType": "Observation",
        "id": str(uuid.uuid5(_NAMESPACE, f"{source.bed} {key}")),
        "status": "preliminary",
        "code": code,
        "subject": {"type": "Patient", "identifier": {"system": STAY_SYSTEM, "value": stay}},
    }


def _device_observation(span: TrendSpan, key: str, start: float, end: float) -> Json:
    return _observation(span, key, _ESTIMATE) | {
        "device": {"type": "Device", "identifier": {"system": BED_SYSTEM, "value": span.bed}},
        "effectivePeriod": {"start": instant(start), "end": instant(end)},
    }


def _estimates(spans: Iterator[TrendSpan]) -> Iterator[Json]:
    last = None
    for span in spans:
        if last and last.stay == span.stay and span.start - last.end > MIN_GAP_S:
            gap = _device_observation(span, f"gap {last.end}", last.end, span.start)
            yield gap | {"dataAbsentReason": _concept("not-performed", "no data", ABSENT_SYSTEM)}
        yield _estimate(span)
        last = span


def _estimate(span: TrendSpan) -> Json:
    observation = _device_observation(span, str(span.start), span.start, span.end)
    parts: dict[str, Json] = {
        "baseline": {"valueString": span.baseline},
        "profile": {"valueString": span.profile},
        "validated": {"valueBoolean": bool(span.validated)},
        "simulated": {"valueBoolean": bool(span.simulated)},
    }
    if is_assessed(span):
        observation["valueCodeableConcept"] = _concept(span.state, span.state.replace("_", " "))
        for code, score in (("mean-score", span.mean_score), ("peak-score", span.peak_score)):
            if score is not None:
                parts[code] = {"valueQuantity": {"value": score}}
    else:  # a value or a reason, never both (obs-6)
        reason = (span.reason or "").strip() or span.state.replace("_", " ")
        if span.state == "no_signs":
            reason = "baseline suspect" if span.can_alert else "sensors cannot alert"
        code = _ABSENT_CODES.get(reason, "temp-unknown")
        observation["dataAbsentReason"] = _concept(code, reason, ABSENT_SYSTEM)
    if span.model.strip():
        observation["method"] = {"text": span.model}
    observation["component"] = [{"code": _PARTS[code], **value} for code, value in parts.items()]
    return observation


def _score(entry: Entry) -> Json:
    scale = entry.scale or ""
    code = _concept(scale.replace(" ", "-"), f"{scale} total")
    if scale == "NRS":
        code["coding"].insert(0, _REPORTED_SEVERITY)
    return _observation(entry, entry.key, code) | {
        "status": "final",
        "effectiveDateTime": instant(entry.time),
        "performer": [{"display": entry.by}],
        "valueInteger": entry.total,
        **({"note": [{"text": entry.note}]} if entry.note else {}),
    }
