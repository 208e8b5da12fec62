"""The command topic: what arrives there is checked, queued for the bed's thread, and answered."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence

from dolor.core.errors import InputError
from dolor.device.clock import wall_time
from dolor.protocol.messages import (
    Admit,
    Discharge,
    LogEntry,
    NurseCommand,
    Received,
    ResetBaseline,
    decode_command,
)

MAX_WAITING_COMMANDS = 100
FRESH_S = 60.0
MIN_LOG_INTERVAL_S = 1.0

log = logging.getLogger(__name__)


class Inbox:
    """`answer(command, refusal)` sends the reply, and `confirm` takes a receipt."""

    def __init__(
        self,
        answer: Callable[[NurseCommand | None, str | None], None],
        confirm: Callable[[Received], None],
    ) -> None:
        self._answer = answer
        self._confirm = confirm
        self._last_obeyed: NurseCommand | None = None
        self._obeyed_at_s = self._logged_at_s = -math.inf
        self.waiting: deque[NurseCommand] = deque()

    def put(self, payload: bytes, retained: bool = False) -> None:
        """Take a payload, from any thread."""
        if not payload:  # someone is clearing a retained message
            return
        try:
            command = decode_command(payload)
        except InputError as error:
            self.refuse(None, str(error))
            return
        if isinstance(command, Received):
            if not retained:
                self._confirm(command)
        elif retained:
            self.refuse(command, "retained, so of unknown age")
        elif len(self.waiting) >= MAX_WAITING_COMMANDS:
            self.refuse(command, "too many commands are waiting")
        else:
            self.waiting.append(command)

    def check(self, command: NurseCommand, obeyed: Sequence[LogEntry]) -> None:
        """Raise InputError if the command is stale or has been obeyed before."""
        if command.sent_at is not None and abs(age_s := wall_time() - command.sent_at) > FRESH_S:
            raise InputError(f"stale: sent {age_s:.6g} s ago by this device's clock")
        if command.request_id and any(e.request_id == command.request_id for e in obeyed):
            raise InputError("repeated: this request_id has been obeyed")
        # The other commands are refused by the state that their first copy left.
        wipes = isinstance(command, Admit | Discharge | ResetBaseline)
        just_now = time.monotonic() - self._obeyed_at_s < FRESH_S
        if wipes and just_now and command == self._last_obeyed:
            raise InputError("repeated: the same command was obeyed just now")

    def accept(self, command: NurseCommand) -> None:
        self._last_obeyed, self._obeyed_at_s = command, time.monotonic()
        log.info("%s by %s", command.name, command.by)
        self._answer(command, None)

    def refuse(self, command: NurseCommand | None, reason: str) -> None:
        if time.monotonic() - self._logged_at_s >= MIN_LOG_INTERVAL_S:
            self._logged_at_s = time.monotonic()
            what = f"{command.name} by {command.by}" if command else "a command"
            log.warning("refused %s: %s", what, reason)
        self._answer(command, reason)
