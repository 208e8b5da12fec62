"""Beds with no pipeline, which say just what a test tells them to, over the real broker."""

import time
import uuid

from msgspec.structs import replace

from dolor.core.commands import Acknowledge, NurseCommand
from dolor.protocol import messages
from dolor.protocol.connect import make_client
from dolor.protocol.settings import MqttSettings
from tests.support.broker import topic_of, wait_until

CALM = {"state": "no_signs", "score": 0.1, "can_alert": True, "baseline": "confirmed"}


def numbered(count: int) -> dict[str, str]:
    return {f"bed{number}": f"Bed {number}" for number in range(1, count + 1)}


class Puppets:
    """They obey every command, and keep it in `obeyed` with the bed that it was for."""

    def __init__(self, mqtt: MqttSettings) -> None:
        self.obeyed: list[tuple[str, NurseCommand]] = []
        self._alarms: dict[str, messages.AlertMessage] = {}
        subscribed = []
        self._client = make_client(mqtt, f"puppets-{uuid.uuid4().hex}")
        self._client.on_connect = lambda *_: self._client.subscribe("dolor/+/command", 1)
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.on_message = self._obey
        self._client.loop_start()
        wait_until(lambda: subscribed)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def show(self, *beds: str, **fields) -> None:
        for bed in beds:
            self._say(messages.AssessmentMessage(bed=bed, **CALM | fields))

    def report(self, bed: str, **fields) -> None:
        usual = {"status": "online", "software": "puppet", **_stamp()}
        self._say(messages.StatusMessage(bed=bed, **usual | fields))

    def unplug(self, bed: str) -> None:
        self.report(bed, status="offline", reason="connection lost")

    def ring(self, bed: str, **fields) -> str:
        usual = {"kind": "pain", "event": "raised", "reason": "brow lowered", **_stamp()}
        alarm = messages.AlertMessage(bed=bed, id=str(uuid.uuid4()), **usual | fields)
        self._alarms[alarm.id] = alarm
        self._say(alarm)
        return alarm.id

    def change(self, alarm_id: str, event: str, **fields) -> None:
        alarm = self._alarms[alarm_id]
        alarm = replace(alarm, event=event, sequence=alarm.sequence + 1, **_stamp(), **fields)
        self._alarms[alarm_id] = alarm
        self._say(alarm)

    def _obey(self, _client, _userdata, message) -> None:
        bed, command = message.topic.split("/")[1], messages.decode_command(message.payload)
        if not isinstance(command, NurseCommand):
            return
        self.obeyed.append((bed, command))
        if isinstance(command, Acknowledge):
            self.change(command.id, "acknowledged", acknowledged=True, by=command.by)
        echo = {"command": command.name, "by": command.by, "request_id": command.request_id}
        self._say(messages.ReplyMessage(bed=bed, ok=True, **echo, **_stamp()))

    def _say(self, message: messages.Message) -> None:
        self._client.publish(topic_of(message), messages.encode(message), 1)


def _stamp() -> dict:
    clocks = {"time": time.monotonic(), "uptime_s": time.monotonic(), "wall_time": time.time()}
    return {"boot": "one", "uptime_id": "one", "clock_synced": True, **clocks}
