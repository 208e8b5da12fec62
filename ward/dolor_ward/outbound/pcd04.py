"""An alarm's event as an IHE PCD-04 report: `ORU^R40`, HL7 2.6.

The segments and their values follow the alarm gateway's mapping in IHE's SDPi supplement. They are
joined here, and hl7apy only checks them in the tests: building with it is too slow to clear a
backlog, and its escaping lets through what looks like an escape already.
"""

import hashlib
from datetime import datetime, timezone

from dolor_ward.outbound.settings import Hl7Settings
from dolor_ward.rows import Event
from dolor_ward.words import one_line

_PROFILE = "IHE_PCD_ACM_001^IHE PCD^1.3.6.1.4.1.19376.1.6.1.4.1^ISO"
_ALARM = "196616^MDC_EVT_ALARM^MDC"
_MONITOR = "69965^MDC_DEV_MON_PHYSIO_MULTI_PARAM_MDS^MDC"
_PHASES = {"raised": "start", "escalated": "escalate", "cleared": "end"}  # any other: "update"
_PRIORITIES = {"low": "PL", "medium": "PM"}
_TYPES = {"pain": "SP", "technical": "ST"}
_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})


def _text(text: str) -> str:
    return one_line(text).translate(_ESCAPES)


def _time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, timezone.utc):%Y%m%d%H%M%S.%f}"[:-3] + "+0000"


def _segment(name: str, fields: dict[int, str]) -> str:
    first = 2 if name == "MSH" else 1  # MSH-1 is the separator itself
    values = (fields.get(number, "") for number in range(first, max(fields) + 1))
    return "|".join((name, *values)).rstrip("|") + "\r"


def control_id(event: Event) -> str:
    """The same at every attempt, so that a receiver can tell a repeat. Many take 20 characters."""
    name = f"{event.bed} {event.id} {event.sequence} {event.event}"
    return hashlib.sha256(name.encode()).hexdigest()[:20]


def report(
    event: Event,
    hospital_number: str,
    ward: str,
    bed_name: str,
    settings: Hl7Settings,
    now: float,
    is_over: bool = False,
) -> str:
    patient = f"{_text(event.stay)}^^^dolor^PI"
    if hospital_number:
        patient = f"{_text(hospital_number)}^^^{_text(settings.facility)}^MR"
    # The first report names the alarm. Each later one has an id of its own, and that as its parent.
    is_first, alarm = event.event == "raised", _text(event.id)
    filler = alarm if is_first else f"{alarm}.{event.sequence}.{event.event}"
    request = {1: "1", 2: "dolor", 3: f"{filler}^dolor", 4: _ALARM, 7: _time(now)}
    segments = [
        _header(event, settings, now),
        _segment("PID", {3: patient, 5: "^^^^^^U"}),
        _segment("PV1", {2: "I", 3: f"{_text(ward)}^^{event.bed}^{_text(settings.facility)}"}),
        _segment("OBR", request | {29: "" if is_first else f"^{alarm}&dolor"}),
        _segment("OBX", {1: "1", 3: _MONITOR, 4: "1.0.0.0", 11: "X", 18: f"{event.bed}^dolor"}),
    ]
    for facet, fields in enumerate(_facets(event, bed_name, is_over), 1):
        usual = {1: str(facet + 1), 2: "ST", 4: f"1.0.0.0.{facet}", 11: "R"}
        segments.append(_segment("OBX", usual | fields))
    return "".join(segments)


def _header(event: Event, settings: Hl7Settings, now: float) -> str:
    fields = {
        2: "^~\\&",
        3: "dolor",
        4: _text(settings.facility),
        5: _text(settings.receiving_application),
        6: _text(settings.receiving_facility),
        7: _time(now),
        9: "ORU^R40^ORU_R40",
        10: control_id(event),
        11: "T" if event.simulated else "P",
        12: "2.6",
        15: "AL",
        16: "NE",
        18: "UNICODE UTF-8",
        21: _PROFILE,
    }
    return _segment("MSH", fields)


def _facets(event: Event, bed_name: str, is_over: bool) -> list[dict[int, str]]:
    """The seven that the profile asks for, in its order."""
    held = ["alarm-paused"] * event.paused + ["alert-acknowledged"] * event.acknowledged
    state = "active" if event.active else "inactive" if event.acknowledged else "latched"
    if is_over or event.event == "cleared":
        state, held = "inactive", []
    words = _text(_words(event, bed_name))
    what = {2: "CWE", 3: _ALARM, 5: f"technical^Technical alarm^99DOLOR^^^^^^{words}"}
    if event.kind == "pain":
        what = {3: "pain^Signs of pain^99DOLOR", 5: words}
    return [
        what | {14: _time(event.time), 18: f"{event.bed}^dolor"},
        {2: "CWE", 3: "68480^MDC_ATTR_ALERT_SOURCE^MDC", 5: _MONITOR},
        {3: "68481^MDC_ATTR_EVENT_PHASE^MDC", 5: _PHASES.get(event.event, "update")},
        {3: "68482^MDC_ATTR_ALARM_STATE^MDC", 5: state},
        {3: "68483^MDC_ATTR_ALARM_INACTIVATION_STATE^MDC", 5: "~".join(held) or "enabled"},
        {3: "68484^MDC_ATTR_ALARM_PRIORITY^MDC", 5: _PRIORITIES[event.priority]},
        {3: "68485^MDC_ATTR_ALERT_TYPE^MDC", 5: _TYPES[event.kind]},
    ]


def _words(event: Event, bed_name: str) -> str:
    words = f"{'SIMULATED ' * event.simulated}{bed_name}: {event.kind} alarm {event.event}"
    words += f" by {event.by}" if event.by else ""
    words += f": {event.reason}" if event.reason else ""
    return f"{words} (unvalidated model)" if event.kind == "pain" and not event.study else words
