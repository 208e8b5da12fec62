"""When a certificate runs out, and how that is said."""

import ssl
import subprocess
from datetime import datetime, timezone

WARN_WITHIN_S = 45 * 86400


def expiry_of(path: str | None) -> float | None:
    """Return the file's last valid moment in Unix time, or None if that cannot be read."""
    if path is None:
        return None
    # Python's own `ssl` reads no certificate from a file, and `cryptography` costs a bed 10 MB.
    command = ["openssl", "x509", "-noout", "-enddate", "-in", path]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
        return ssl.cert_time_to_seconds(answer.partition("=")[2].strip())
    except (OSError, ValueError, subprocess.SubprocessError):
        return None


def is_due(expires: float, now: float) -> bool:
    return expires - now < WARN_WITHIN_S


def expiry_words(expires: float, now: float) -> str:
    day = datetime.fromtimestamp(expires, timezone.utc).date()
    return f"{'expires' if expires > now else 'expired'} on {day}"
