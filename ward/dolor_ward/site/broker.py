"""Mosquitto's settings and rules. What a site has added to either is kept."""

import re
from collections.abc import Mapping
from pathlib import Path

from dolor.protocol import topics

_OWN_PART = "\n# dolor ward writes everything below this line. Add your own rules above it.\n"
_SHIPPED_SETTINGS = Path(__file__).with_name("dolor.conf")
_SHIPPED_RULES = Path(__file__).with_name("dolor.acl")


def broker_settings(folder: Path, listener: str, existing: str | None = None) -> str:
    """Return the settings, with the list of revoked certificates. `listener` is PORT [ADDRESS]."""
    shipped = _SHIPPED_SETTINGS.read_text().replace("/etc/mosquitto", str(folder))
    text = existing or shipped.replace("listener 8883", f"listener {listener}")
    if not re.search(r"(?m)^crlfile ", text):
        crl = f"crlfile {folder / 'certs' / 'revoked.crl'}\n"
        text = re.sub(r"(?m)^cafile .*\n", lambda line: line[0] + crl, text, count=1)
    return text


def port_in(settings: str) -> int | None:
    """Return the port of the listener that asks for certificates."""
    ports = re.findall(r"(?m)^listener (\d+)", re.split(r"(?m)^cafile ", settings)[0])
    return int(ports[-1]) if ports else None


def broker_rules(roles: Mapping[str, str], existing: str | None = None) -> str:
    """Return the rules, given each client's role."""
    shipped = _SHIPPED_RULES.read_text()
    own = (existing or shipped).partition(_OWN_PART)[0]
    rights = dict(re.findall(r"(?m)^user (\w+)\n((?:topic .*\n)+)", shipped))
    added = []
    for name, role in sorted(roles.items()):
        if role in ("bed", "adopted"):
            # No pattern can say this: from Mosquitto 2.1, %u must be a whole level of the topic.
            added.append(f"user {name}\ntopic write {topics.home_assistant_config(name)}\n")
        elif role in rights:
            added.append(f"user {name}\n{rights[role]}")
    return own + _OWN_PART + "\n".join(added)
