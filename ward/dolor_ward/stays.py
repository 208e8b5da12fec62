"""Who is in one bed. No I/O: each step returns the rows that need storing.

A stay runs from first sight or first entry until a discharge, through any change of device. What
a nurse decides holds on the ward at once, and waits as an order until the bed has obeyed it.
"""

import re
import uuid
from collections.abc import Iterable

from msgspec.structs import replace

from dolor.core.commands import (
    STAY_PATTERN,
    Admit,
    Discharge,
    NurseCommand,
    SetRecording,
    is_first_stay,
)
from dolor.core.profiles import ProfileName
from dolor.protocol.messages import StatusMessage
from dolor_ward.clocks import Now, Uptime, steady_clock_name
from dolor_ward.rows import (
    WITHDRAWN_AT_BED,
    BedOrder,
    BedRow,
    DeviceStay,
    DoneOrder,
    Entry,
    OrderName,
    Stay,
    StoredRow,
    withdrawal_key,
)

REPLACED = "device replaced: taken to be the same patient, until a discharge"
WARD = "the ward"  # who gives the orders that no nurse gave


def new_id() -> str:
    return str(uuid.uuid4())


def _end_of(stay: Stay, now: Now) -> float:
    """Return a stored stay's end on the steady clock."""
    if stay.ward_uptime_id == steady_clock_name():
        return stay.ward_uptime_s
    return now.at_wall(stay.ended or now.wall).steady


class Stays:
    def __init__(
        self,
        row: BedRow,
        now: Now,
        stays: Iterable[Stay] = (),
        links: Iterable[DeviceStay] = (),
        orders: Iterable[BedOrder] = (),
    ) -> None:
        self.row = row
        self.by_id = {stay.id: stay for stay in stays}
        self.orders = [order for order in orders if order.stay in self.by_id]
        self._links = {link.device_stay: link.stay for link in links if link.stay in self.by_id}
        self._withdrawn: tuple[str, ...] = ()  # as the device last listed them
        self._ended_steady = {s.id: _end_of(s, now) for s in self.by_id.values() if s.ended}
        # Until someone is seen or something is entered, it is not stored and has not begun.
        self.current = self.by_id.get(row.stay or "") or Stay(row.bed, new_id(), 0.0)

    @property
    def is_behind(self) -> bool:
        """Whether the device has yet to hear of a change of patient."""
        return any(order.command in ("discharge", "admit") for order in self.orders)

    @property
    def awaits_admission(self) -> bool:
        """Whether an admission is most likely of whoever is in the bed, and not of someone new."""
        stay = self.current
        return stay.admitted is None and (stay.follows is not None or not self._links)

    def awaits_consent(self, stay: Stay) -> bool:
        """Whether the device has yet to hear what was last said of recording this patient."""
        return any(o.command in ("record", "withdraw") and o.stay == stay.id for o in self.orders)

    def begun(self, now: Now) -> list[StoredRow]:
        return [] if self.current.id in self.by_id else self._make_current(self.current, now)

    def discharge(self, by: str, key: str, now: Now, uptime: Uptime | None) -> list[StoredRow]:
        stay, rows = self.current, self.begun(now)
        stay.discharged_by = by
        stay.ward_uptime_id, stay.ward_uptime_s = steady_clock_name(), now.steady
        if uptime:
            stay.bed_uptime_id, stay.bed_uptime_s = uptime
        rows += self._make_current(Stay(self.row.bed, new_id(), now.wall), now)
        return rows + self._order("discharge", by, key)

    def admit(
        self, by: str, key: str, now: Now, profile: ProfileName | None, hospital_number: str
    ) -> list[StoredRow]:
        """Admit whoever is in the bed. To do so again only corrects what was given."""
        stay, rows = self.current, self.begun(now)
        if stay.admitted is None or profile != stay.profile:
            rows += self._order("admit", by, key)
        stay.admitted = stay.admitted or now.wall
        stay.profile, stay.hospital_number = profile, hospital_number
        return [*rows, stay]

    def set_recording(self, stay: Stay, on: bool, by: str, key: str, now: Now) -> list[StoredRow]:
        rows = self.begun(now)
        stay.recording = on
        return [*rows, stay, *self._order("record" if on else "withdraw", by, key, stay)]

    def follow(self, device_stay: str, now: Now) -> list[StoredRow]:
        """Take the device's word for the stay that it has now."""
        rows = self._learn(device_stay, now)
        stay = self.by_id[self._links[device_stay]]
        if stay is not self.current and stay.ended is None:  # changed at the bed, not from here
            rows += self._make_current(stay, now)
        return rows

    def follow_status(self, status: StatusMessage, now: Now) -> list[StoredRow]:
        if status.stay == "" and self.row.device_stay:  # the first release calls every new card so
            self._links.pop("", None)
        rows = self.follow(status.stay, now)
        if status.stay != self.row.device_stay:
            self.row.device_stay = status.stay
            rows.append(self.row)
        while self.orders and self._is_done(self.orders[0], status):
            rows += self.drop_order(self.orders[0].key)
        stay = self.current
        if not self.orders and self._links[status.stay] != stay.id:  # an old card, put back
            rows += self._order("discharge", WARD, new_id()) + self._set_up_device()
        recording = stay.recording if self.orders or status.recording is None else status.recording
        if (recording, status.simulated) != (stay.recording, stay.simulated):
            stay.recording, stay.simulated = recording, status.simulated
            rows.append(stay)
        return rows + self._follow_withdrawals(status, now)

    def _follow_withdrawals(self, status: StatusMessage, now: Now) -> list[StoredRow]:
        """A restored history lacks earlier patients' withdrawals, and perhaps their stays too."""
        rows: list[StoredRow] = []
        listed = tuple(name for name in status.withdrawn if name != status.stay)
        for name in set(listed).difference(self._withdrawn):
            stay = self.by_id.get(self._links.get(name, ""))
            if stay and stay.ended and (stay.recording is None or stay.recording):
                stay.recording = False
                rows.append(stay)
            elif stay:
                continue
            where = self.row.bed, withdrawal_key(name), now.wall, stay.id if stay else name
            rows.append(Entry(*where, "command", "", WITHDRAWN_AT_BED))
        self._withdrawn = listed
        return rows

    def take_back(self, device_stay: str, now: Now) -> list[StoredRow]:
        """Undo a change of patient that was only another device, speaking under this bed's name."""
        stay, other = self.by_id.get(self._links.get(device_stay, "")), self.current
        if stay is None or stay.discharged_by or other.follows != stay.id:
            return []
        other.ended, other.follows, stay.ended = now.wall, None, None
        self._ended_steady[other.id] = now.steady
        self.current, self.row.stay = stay, stay.id
        return [other, stay, self.row]

    def owner(
        self, device_stay: str, when: Now, now: Now, uptime: Uptime | None = None
    ) -> tuple[Stay, list[StoredRow]]:
        """Return whom a device's message of that moment was about, with what was learned."""
        rows = self._learn(device_stay, now)
        stay = self.by_id[self._links[device_stay]]
        # A device that had not heard of a discharge was wrong about who lay in the bed.
        while self.was_discharged_by(stay, when, uptime) and (after := self._after(stay)):
            stay = after
        return stay, rows

    def was_discharged_by(self, stay: Stay, when: Now, uptime: Uptime | None) -> bool:
        if uptime and uptime.name == stay.bed_uptime_id:
            return uptime.seconds > stay.bed_uptime_s
        return bool(stay.discharged_by) and self.had_ended_by(stay, when)

    def had_ended_by(self, stay: Stay, when: Now) -> bool:
        return stay.ended is not None and when.steady > self._ended_steady[stay.id]

    def command_for(self, status: StatusMessage, sent_at: float | None) -> NurseCommand | None:
        """Return the next order, put to the device that sent this status."""
        if not self.orders:
            return None
        order = self.orders[0]
        usual: dict = {"by": order.by, "request_id": order.key, "sent_at": sent_at}
        if not status.software:  # the first release refuses fields that it does not know
            return Discharge(**usual) if order.command == "discharge" else Admit(**usual)
        if deletions := self._deletions(order, status):
            return replace(deletions[0], sent_at=sent_at)
        usual["stay"] = status.stay
        if order.command == "discharge":
            return Discharge(**usual, next_stay=order.stay)
        if order.command == "admit":
            return Admit(**usual, next_stay=status.stay, profile=self.by_id[order.stay].profile)
        return SetRecording(**usual, on=order.command == "record")

    def drop_order(self, key: str | None) -> list[StoredRow]:
        done = [DoneOrder(order.bed, order.key) for order in self.orders if order.key == key]
        self.orders = [order for order in self.orders if order.key != key]
        return [*done]

    def _is_done(self, order: BedOrder, status: StatusMessage) -> bool:
        if any(done.request_id == order.key for done in status.log):
            return True
        is_there = self._links[status.stay] == order.stay
        if order.command == "discharge":
            return is_there
        if order.command == "admit":
            return not is_there
        if not is_there:
            return not self._deletions(order, status)
        return status.recording in (None, order.command == "record")

    def _deletions(self, order: BedOrder, status: StatusMessage) -> list[SetRecording]:
        """Return what is left of a withdrawal for someone who has gone.

        It names each id that a device had for them, as the ward cannot tell which card this is.
        """
        is_there = self._links.get(status.stay) == order.stay
        if order.command != "withdraw" or is_there or status.recording is None:
            return []
        done = {entry.request_id for entry in status.log}
        return [
            SetRecording(by=WARD, request_id=key, stay=name, on=False)
            for name, stay in self._links.items()
            if stay == order.stay and re.match(STAY_PATTERN, name)
            if (key := f"{order.key} {name}") not in done
        ]

    def _learn(self, device_stay: str, now: Now) -> list[StoredRow]:
        if device_stay in self._links:
            return []
        rows: list[StoredRow] = []
        stay = self.current
        if stay.id not in self.by_id:
            stay.id = device_stay or stay.id
            rows += self.begun(now)
        elif device_stay in self.by_id:
            stay = self.by_id[device_stay]
        elif is_first_stay(device_stay) or not self._links:
            stay, rows = self._take_new_device(now)
        elif self.orders and self.orders[0].command in ("discharge", "admit"):
            stay = self.by_id[self.orders[0].stay]  # the first release makes up its own ids
        else:
            stay = self.by_id[device_stay] = Stay(self.row.bed, device_stay, now.wall)
            rows.append(stay)
        self._links[device_stay] = stay.id
        return [*rows, DeviceStay(self.row.bed, device_stay, stay.id)]

    def _take_new_device(self, now: Now) -> tuple[Stay, list[StoredRow]]:
        """Return whom it must be taken to know: it may have been fitted before a discharge."""
        rows: list[StoredRow] = []
        if self.row.device_stay is not None:
            note = REPLACED
            rows.append(
                Entry(self.row.bed, new_id(), now.wall, self.current.id, "command", "", note)
            )
        for order in self.orders:
            if (
                order.command == "discharge"
                and (last := self.by_id[order.stay].follows) in self.by_id
            ):
                return self.by_id[last], rows
        rows += [row for order in self.orders for row in self.drop_order(order.key)]
        return self.current, rows + self._set_up_device()

    def _set_up_device(self) -> list[StoredRow]:
        """Tell a device that does not know this patient what was chosen for them."""
        stay = self.current
        rows = self._order("admit", WARD, new_id()) if stay.profile else []
        if stay.recording is not None:
            rows += self._order("record" if stay.recording else "withdraw", WARD, new_id())
        return rows

    def _make_current(self, stay: Stay, now: Now) -> list[StoredRow]:
        last, rows = self.current, list[StoredRow]()
        if stay is not last:
            last.ended, self._ended_steady[last.id] = now.wall, now.steady
            stay.follows, stay.simulated = last.id, last.simulated
            rows.append(last)
        stay.began = stay.began or now.wall
        self.current = self.by_id[stay.id] = stay
        self.row.stay = stay.id
        return [*rows, stay, self.row]

    def _after(self, stay: Stay) -> Stay | None:
        return next((later for later in self.by_id.values() if later.follows == stay.id), None)

    def _order(
        self, command: OrderName, by: str, key: str, stay: Stay | None = None
    ) -> list[StoredRow]:
        self.orders.append(BedOrder(self.row.bed, key, (stay or self.current).id, command, by))
        return [self.orders[-1]]
