"""A child process that is killed and replaced when it ends or falls silent."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

import msgspec

from dolor.core.records import Sensor
from dolor.device.hardware import wire
from dolor.device.hardware.driver import Driver
from dolor.device.hardware.printout import Printout, without_urls

START_LIMIT_S = 30.0  # a Pi Zero takes long to import picamera2
SILENCE_LIMIT_S = 3.0
FIRST_RETRY_S = 0.25
LONGEST_RETRY_S = 15.0
MAX_UNREAPED = 3  # a process stuck in the kernel outlives SIGKILL


class Child:
    def __init__(
        self,
        module: str,
        spec: dict[str, Any],
        origin_s: float,
        longest_retry_s: float = LONGEST_RETRY_S,
    ) -> None:
        self.starts = 0
        self.socket: socket.socket | None = None
        self._command = [sys.executable, "-m", module]
        self._origin_s = origin_s
        self._spec = msgspec.json.encode(spec) + b"\n"
        self._printout = Printout()
        self._process: subprocess.Popen[bytes] | None = None
        self._unreaped: list[subprocess.Popen[bytes]] = []
        self._buffer = memoryview(bytearray(1 << 16))
        self._filled = self._taken = 0  # of its bytes
        self._deadline_s = 0.0  # of the next word from the child or, if there is none, its start
        self._retry_s = FIRST_RETRY_S
        self._longest_retry_s = longest_retry_s

    def receive(self, now_s: float) -> list[wire.Message]:
        """Return what has arrived, without waiting. The child's end comes as a note of trouble.

        The next call overwrites the pixels of frames.
        """
        if self._unreaped:
            self._unreaped = [process for process in self._unreaped if process.poll() is None]
        if self.socket is None:
            if now_s >= self._deadline_s and len(self._unreaped) < MAX_UNREAPED:
                try:
                    self._start(now_s)
                except OSError as error:
                    self.replace(now_s)
                    return [wire.note(trouble=f"the driver cannot start: {error.strerror}")]
            return []
        connected = self._read(self.socket)
        messages = self._split()
        self._printout.follow(now_s)
        if messages and messages[-1][0] == wire.END:
            trouble = without_urls(str(messages.pop()[1], "utf-8"))
        elif not connected:
            trouble = "the driver crashed"
        elif messages:
            self._deadline_s = now_s + SILENCE_LIMIT_S
            return messages
        elif now_s > self._deadline_s:
            trouble = "no data"
        else:
            return []
        messages.append(wire.note(trouble=self._printout.explain(trouble, now_s)))
        self.replace(now_s)
        return messages

    def send(self, content: bytes) -> None:
        if self.socket is not None:
            with contextlib.suppress(OSError):  # the next `receive` reports it
                self.socket.send(content)

    def trust(self) -> None:
        """Note that the child gives good data, so that its next failure is retried at once."""
        self._retry_s = FIRST_RETRY_S

    def replace(self, now_s: float) -> None:
        self._kill()
        self._deadline_s = now_s + self._retry_s
        self._retry_s = min(2 * self._retry_s, self._longest_retry_s)

    def close(self) -> None:
        self._kill()
        for process in self._unreaped:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)

    def _start(self, now_s: float) -> None:
        self.socket, theirs = socket.socketpair()
        self.socket.setblocking(False)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        with theirs, self._printout.open() as printed:
            self._process = subprocess.Popen(
                [*self._command, str(theirs.fileno()), repr(self._origin_s)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=printed,
                stderr=printed,
                pass_fds=[theirs.fileno()],
                cwd="/",  # `-m` imports from the working directory
                start_new_session=True,
            )
        assert self._process.stdin is not None
        self._process.stdin.write(self._spec)  # not an argument, which any user could read
        self.starts += 1
        self._deadline_s = now_s + START_LIMIT_S

    def _kill(self) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            if self._process.stdin is not None:
                self._process.stdin.close()
            self._unreaped.append(self._process)
        if self.socket is not None:
            self.socket.close()
        self._process = self.socket = None
        self._filled = self._taken = 0
        self._printout.close()

    def _read(self, connection: socket.socket) -> bool:
        """Take the waiting bytes, and return whether the child is still there."""
        if self._taken:
            self._buffer[: self._filled - self._taken] = self._buffer[self._taken : self._filled]
            self._filled, self._taken = self._filled - self._taken, 0
        try:
            while count := connection.recv_into(self._buffer[self._filled :]):
                self._filled += count
                if self._filled < len(self._buffer):
                    return True
                self._buffer = memoryview(bytearray(self._buffer) * 2)
        except BlockingIOError:
            return True
        except ConnectionError:
            pass
        return False

    def _split(self) -> list[wire.Message]:
        messages: list[wire.Message] = []
        while (start := self._taken + wire.HEADER.size) <= self._filled:
            kind, length = wire.HEADER.unpack_from(self._buffer, self._taken)
            if start + length > self._filled:
                break
            self._taken = start + length
            payload = self._buffer[start : self._taken]
            messages.append((kind, payload if kind == wire.FRAMES else bytes(payload)))
        return messages


class ChildDriver(Driver):
    """A driver whose hardware is read by a child."""

    def __init__(self, sensors: Iterable[Sensor], child: Child) -> None:
        super().__init__(sensors)
        self._child = child

    @property
    def socket(self) -> socket.socket | None:
        return self._child.socket

    def close(self) -> None:
        self._child.close()

    @property
    def _restarts(self) -> int:
        return max(self._child.starts - 1, 0)
