"""Topic names. A bed's are all `dolor/<bed>/<subtopic>`."""

ROOT = "dolor"
EVERY_BED = "+"

ASSESSMENT = "assessment"
ALERT = "alert"
STATUS = "status"
COMMAND = "command"
REPLY = "reply"

HOME_ASSISTANT_STATUS = "homeassistant/status"


def topic(bed: str, subtopic: str) -> str:
    return f"{ROOT}/{bed}/{subtopic}"


def split(name: str) -> tuple[str, str]:
    """Return the bed and the subtopic of a topic under `dolor/`."""
    bed, _, subtopic = name.removeprefix(f"{ROOT}/").partition("/")
    return bed, subtopic


def home_assistant_config(bed: str) -> str:
    return f"homeassistant/device/{ROOT}_{bed}/config"
