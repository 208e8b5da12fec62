"""HL7's Minimal Lower Layer Protocol: a framed message out, a framed acknowledgement back."""

import re
import socket
import ssl
import time

from dolor_ward.outbound.courier import TIMEOUT_S, RefusedError, UndeliveredError, failure_words

START, END = b"\x0b", b"\x1c\r"
MAX_ANSWER_BYTES = 64 * 1024
_ACCEPTED = ("AA", "CA")
_MSA = re.compile(r"[\r\n]MSA\|([AC][AER])\|?([^|\r\n]*)")


class MllpClient:
    """Keeps its connection between messages, as alarm managers expect."""

    def __init__(self, host: str, port: int, tls: ssl.SSLContext | None) -> None:
        self._address = host, port
        self._tls = tls
        self._socket: socket.socket | None = None
        self._unread = b""

    def connect(self) -> socket.socket:
        try:
            plain = socket.create_connection(self._address, TIMEOUT_S)
            if self._tls is None:
                return plain
            return self._tls.wrap_socket(plain, server_hostname=self._address[0])
        except (OSError, UnicodeError) as error:
            raise UndeliveredError(failure_words(error)) from None

    def send(self, message: str, control_id: str) -> None:
        """Return once the receiver has accepted this very message."""
        was_open = self._socket is not None
        try:
            code = self._exchange(message.encode(), control_id)
        except OSError as error:
            self.close()
            if was_open and not isinstance(error, TimeoutError):  # it had closed an idle connection
                return self.send(message, control_id)
            raise UndeliveredError(failure_words(error)) from None
        if code not in _ACCEPTED:  # its own words stay out of the logs: they may name the patient
            raise RefusedError(f"it answered {code}")
        return None

    def _exchange(self, message: bytes, control_id: str) -> str:
        link = self._socket = self._socket or self.connect()
        deadline = time.monotonic() + TIMEOUT_S
        link.settimeout(TIMEOUT_S)
        link.sendall(START + message + END)
        while True:
            while END not in self._unread:
                if (left_s := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                if len(self._unread) > MAX_ANSWER_BYTES:
                    raise OSError(0, "its answer is not MLLP")
                link.settimeout(left_s)
                if not (received := link.recv(4096)):
                    raise OSError(0, "it closed the connection")
                self._unread += received
            answer, _, self._unread = self._unread.partition(END)
            code, answered_id = _acknowledgement(answer)
            # One that could not read the message cannot name it. Any other id is a late answer.
            if answered_id == control_id or not (answered_id or code in _ACCEPTED):
                return code

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._unread = None, b""


def _acknowledgement(answer: bytes) -> tuple[str, str]:
    """Return MSA-1 and MSA-2."""
    if not (found := _MSA.search(answer.decode("latin-1"))):
        raise OSError(0, "its answer is no acknowledgement")
    return found[1], found[2]
