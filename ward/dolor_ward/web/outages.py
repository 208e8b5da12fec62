"""A nurse's answer to the ward's own alarms."""

import logging

from dolor_ward.clocks import now
from dolor_ward.outages import LINK_REMINDER_S
from dolor_ward.web.guard import Visit


def answer_bed(visit: Visit) -> str:
    bed = visit.bed
    with visit.station.lock:
        if not visit.request.app.state.outages.answer(bed, visit.user.name, now()):
            return f"{bed.name}: that alarm was already answered, or is over."
    return f"{bed.name}: acknowledged. It is still not monitored: check the patient."


def answer_link(visit: Visit) -> str:
    with visit.station.lock:
        visit.request.app.state.outages.answer_link(now())
    logging.getLogger(__name__).warning("%s acknowledged the lost link", visit.user.name)
    return f"Acknowledged. If the link stays lost, it rings again in {LINK_REMINDER_S // 60} min."
