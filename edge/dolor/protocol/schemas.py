"""JSON Schemas of the payloads. `python -m dolor.protocol.schemas docs/schemas` writes them."""

import sys
from pathlib import Path

import msgspec

from dolor.protocol import messages, topics

PAYLOADS = {
    topics.ASSESSMENT: messages.AssessmentMessage,
    topics.ALERT: messages.AlertMessage,
    topics.STATUS: messages.StatusMessage,
    topics.REPLY: messages.ReplyMessage,
    topics.COMMAND: messages.Command,
}


def schema(subtopic: str) -> dict:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(PAYLOADS[subtopic])


if __name__ == "__main__":
    for name in PAYLOADS:
        text = msgspec.json.format(msgspec.json.encode(schema(name))) + b"\n"
        Path(sys.argv[1], f"{name}.json").write_bytes(text)
