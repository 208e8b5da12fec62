"""The discovery message that makes a bed appear in Home Assistant."""

import msgspec

from dolor.protocol import topics

EXPIRE_AFTER_S = 30


def discovery(bed: str) -> bytes:
    device = f"{topics.ROOT}_{bed}"
    status = topics.topic(bed, topics.STATUS)

    def entity(key: str, name: str, template: str, platform: str = "sensor", **more: str) -> dict:
        return {
            "platform": platform,
            "name": name,
            "unique_id": f"{device}_{key}",
            "expire_after": EXPIRE_AFTER_S,
            "value_template": "{{ " + template + " }}",
            **more,
        }

    def problem(key: str, name: str, condition: str) -> dict:
        template = f"'ON' if {condition} else 'OFF'"
        return entity(
            key, name, template, "binary_sensor", device_class="problem", state_topic=status
        )

    def open_alarm(kind: str) -> str:
        return f"value_json.alarms | selectattr('kind', 'eq', '{kind}') | list"

    components = {
        "state": entity("state", "State", "value_json.state"),
        "score": entity("score", "Score", "value_json.score", state_class="measurement"),
        "reason": entity("reason", "Reason", "value_json.reason or value_json.why | join(', ')"),
        "pain": problem("pain", "Pain alarm", open_alarm("pain")),
        "technical": problem("technical", "Technical alarm", open_alarm("technical")),
        "unvalidated": problem("unvalidated", "Unintended use", "not value_json.intended"),
    }
    return msgspec.json.encode(
        {
            "device": {"identifiers": [device], "name": f"dolor {bed}"},
            "origin": {"name": "dolor"},
            "state_topic": topics.topic(bed, topics.ASSESSMENT),
            "availability_topic": status,
            "availability_template": "{{ value_json.status }}",
            "qos": 1,
            "components": components,
        }
    )
