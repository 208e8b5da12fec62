"""Which of a ward's certificates will soon run out."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from cryptography import x509

from dolor.core.errors import InputError
from dolor.protocol.expiry import expiry_words, is_due
from dolor_ward.settings import WardConfig
from dolor_ward.site import register

MAX_NAMED = 5
MAX_UNIX_TIME = 2**37


def expiry_warning(config: WardConfig, reported: Mapping[str, object], now: float) -> str | None:
    """Return one line for the page, or None. It reads files, so call it about once a minute.

    `reported` is each bed's `certificate_expires`. It outranks the register, which cannot know
    whether a renewed file ever reached its bed.
    """
    expiries: dict[str, float] = {}
    if config.mqtt.ca_file:
        with contextlib.suppress(InputError):
            known = register.read_register(Path(config.mqtt.ca_file).with_name(register.FILE_NAME))
            expiries = {name: issued.expires for name, issued in known.current().items()}
    own = {"page": config.server.cert_file, "ward": config.mqtt.cert_file}
    for name, path in {**own, "the authority": config.mqtt.ca_file}.items():
        with contextlib.suppress(OSError, ValueError):  # the start has said so already
            if path is not None:
                first = x509.load_pem_x509_certificate(Path(path).read_bytes())
                expiries[name] = first.not_valid_after_utc.timestamp()
    for bed, expires in reported.items():
        if isinstance(expires, int | float) and 0 < expires < MAX_UNIX_TIME:
            expiries[bed] = expires
    due = sorted((expires, name) for name, expires in expiries.items() if is_due(expires, now))
    if not due:
        return None
    names = [name for _, name in due[:MAX_NAMED]]
    more = f" and {len(due) - MAX_NAMED} more" if len(due) > MAX_NAMED else ""
    return (
        f"Tell the engineer: renew the certificate of {', '.join(names)}{more}. "
        f"{'The first' if len(due) > 1 else 'It'} {expiry_words(due[0][0], now)}."
    )
