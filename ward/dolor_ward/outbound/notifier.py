"""One Apprise address as a receiver, and the rule that turns a storm into a summary."""

import hashlib
import time
from collections.abc import Callable

import apprise
import msgspec

from dolor_ward.outbound.calls import Call
from dolor_ward.outbound.courier import UndeliveredError
from dolor_ward.outbound.notices import Notice, notice_of
from dolor_ward.outbound.outbox import Item
from dolor_ward.words import one_line

MOST_SINGLY = 3  # pain alarms that wait together; more share messages, each in full
MOST_PAIN_TOGETHER = 15
GATHER_S = 2.0  # beds that lose one switch or one fuse fall silent within this
FIRST_GAP_S, LONGEST_GAP_S = 2.0, 60.0


class StormBrake:
    """Lets the first message through at once, then doubles the gap while more keep coming."""

    def __init__(self) -> None:
        self._gap_s = 0.0
        self._next = -LONGEST_GAP_S

    def allows(self, now: float) -> bool:
        return now >= self._next

    def note_sent(self, now: float) -> None:
        goes_on = now - self._next < self._gap_s
        self._gap_s = min(2 * self._gap_s, LONGEST_GAP_S) if goes_on else FIRST_GAP_S
        self._next = now + self._gap_s


class Notifier:
    most_waiting = most_at_once = 5000  # all at once, so that no backlog hides a new pain alarm

    def __init__(
        self, url: str, name: str, ward: str, ward_url: str, is_waiting: Callable[[str], bool]
    ) -> None:
        self.id, self.name = f"notify-{hashlib.sha256(url.encode()).hexdigest()[:12]}", name
        self._url = url
        self._ward, self._ward_url = ward, ward_url
        self._is_waiting = is_waiting
        self._brake = StormBrake()
        self._gathering_since: float | None = None

    def choose(self, items: list[Item]) -> list[Item]:
        """A pain alarm that still waits is never held back, nor folded in with anything else."""
        if pain := [item for item in items if self._is_urgent(item)]:
            return pain[: 1 if len(pain) <= MOST_SINGLY else MOST_PAIN_TOGETHER]
        now = time.monotonic()
        self._gathering_since = self._gathering_since or now
        only_dead_beds = all(call.bed and not call.alarm for call in map(_call, items))
        if only_dead_beds and now - self._gathering_since < GATHER_S:
            return []
        return items if self._brake.allows(now) else []

    def _is_urgent(self, item: Item) -> bool:
        return self._is_waiting(item.key) and _call(item).kind == "pain"

    def send(self, items: list[Item]) -> bool:
        # A later tier is not troubled with what was answered while its message waited.
        calls = {
            item.key: (_call(item), not self._is_waiting(item.key))
            for item in items
            if self._is_waiting(item.key) or not item.part
        }
        urgent = any(call.kind == "pain" and not over for call, over in calls.values())
        if calls:
            notice = notice_of(list(calls.values()), self._ward, self._ward_url, time.time())
            self._notify(notice, "failure" if urgent else "warning")
        if not urgent:
            self._brake.note_sent(time.monotonic())
            self._gathering_since = None
        return bool(calls)

    def test(self) -> str:
        title = one_line(f"{self._ward}: test")
        self._notify(Notice(title, f"{title}. No patient needs you.\n{self._ward_url}/"), "info")
        return "the test was taken. Check that it has arrived"

    def _notify(self, notice: Notice, kind: str) -> None:
        # A new one each time: a kept one sleeps between messages, and a pain alarm cannot wait.
        service = apprise.Apprise([self._url], apprise.AppriseAsset(async_mode=False))
        service[0].overflow_mode = apprise.OverflowMode.SPLIT  # an SMS would lose the last beds
        if not service.notify(notice.body, notice.title, kind, apprise.NotifyFormat.TEXT):
            raise UndeliveredError("it cannot be reached, or refuses")

    def close(self) -> None:
        """Nothing stays open between messages."""


def _call(item: Item) -> Call:
    return msgspec.json.decode(item.body or b"", type=Call)
