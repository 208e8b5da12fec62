"""A nurse's answer to the ward's own alarms."""

import logging

from dolor_ward.clocks import now
from dolor_ward.outages import LINK_REMINDER_S
from dolor_ward.web.guard import UserRequest


def answer_bed(request: UserRequest) -> str:
    bed = request.bed
    with request.station.lock:
        if not request.http.app.state.outages.answer(bed, request.user.name, now()):
            return f"{bed.name}: that alarm was already answered, or is over."
    return f"{bed.name}: acknowledged. It is still not monitored: check the patient."


def answer_link(request: UserRequest) -> str:
    with request.station.lock:
        request.http.app.state.outages.answer_link(now())
    logging.getLogger(__name__).warning("%s acknowledged the lost link", request.user.name)
    return f"Acknowledged. If the link stays lost, it rings again in {LINK_REMINDER_S // 60} min."
