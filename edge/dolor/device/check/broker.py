"""One connection to the broker, and one harmless message to try the access rules."""

import ssl
import time
from collections.abc import Iterator

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from dolor.config import Config
from dolor.core.errors import InputError
from dolor.device.check.findings import STOP_FIRST, Finding, judge
from dolor.device.mqtt.outbox import outbox_path
from dolor.device.mqtt.storage import is_in_use
from dolor.protocol import topics
from dolor.protocol.connect import make_client
from dolor.protocol.expiry import expiry_of, expiry_words, is_due
from dolor.protocol.messages import ReplyMessage, encode

ANSWER_LIMIT_S = 5.0
NO_SUBSCRIBERS = 0x10
_CREDENTIALS_FIX = "check the credentials in [mqtt], and that the ward has not revoked them"


def check_broker(config: Config) -> Iterator[Finding]:
    url, renewal = config.mqtt.broker, f"sudo dolor ward renew {config.bed.id}"
    for whose, path in (
        ("this bed's", config.mqtt.cert_file),
        ("the authority's", config.mqtt.ca_file),
    ):
        if expires := expiry_of(path):
            yield _expiry(whose, expires, f"{renewal}, then here: sudo dolor enrol FILE")
    if is_in_use(outbox_path(config.device.state_path, config.bed.id)):
        # A ward's broker allows one connection for each certificate.
        found = f"{url}: not tried, as that would cut the running service off"
        yield Finding("broker", "warn", found, STOP_FIRST)
        return
    try:
        client = make_client(config.mqtt, f"dolor-check-{config.bed.id}", reconnect=False)
        client.reconnect()
    except InputError as error:
        yield Finding("broker", "fail", str(error), "correct the path, and let this user read it")
    except ssl.SSLError as error:
        fix = "check ca_file, that the broker's certificate names this host, and the date"
        yield Finding("broker", "fail", f"{url}: {error.strerror}", fix)
    except OSError as error:
        fix = "start the broker, and check the network and the address in [mqtt]"
        yield Finding("broker", "fail", f"{url}: {error.strerror or error}", fix)
    else:
        if isinstance(link := client.socket(), ssl.SSLSocket) and (peer := link.getpeercert()):
            expires = ssl.cert_time_to_seconds(str(peer["notAfter"]))
            yield _expiry("the broker's", expires, "sudo dolor ward renew")
        yield _try_rules(client, config)
        client.disconnect()


def _expiry(whose: str, expires: float, renewal: str) -> Finding:
    now = time.time()
    found, fix = f"{whose} {expiry_words(expires, now)}", f"on the ward's server: {renewal}"
    return judge(
        "certificate", not is_due(expires, now), found, fix, "warn" if expires > now else "fail"
    )


def _try_rules(client: Client, config: Config) -> Finding:
    url, bed = config.mqtt.broker, config.bed.id
    answers: list[ReasonCode] = []
    client.on_connect = client.on_publish = lambda _, __, ___, code, ____: answers.append(code)

    def next_answer() -> ReasonCode | None:
        deadline_s = time.monotonic() + ANSWER_LIMIT_S
        while not answers and time.monotonic() < deadline_s and not client.loop(0.1):
            pass
        return answers.pop() if answers else None

    answer = next_answer()
    if answer is None or answer.is_failure:
        return Finding("broker", "fail", f"{url}: {answer or 'no answer'}", _CREDENTIALS_FIX)
    probe = ReplyMessage(bed=bed, ok=True, command="check")
    client.publish(topics.topic(bed, topics.REPLY), encode(probe), qos=1)
    answer = next_answer()
    if answer is None or answer.is_failure:
        fix = f"the broker must know this device as {bed}: make the bed's id its certificate's name"
        return Finding("broker", "fail", f"{url}: publishing: {answer or 'no answer'}", fix)
    if answer.value == NO_SUBSCRIBERS:
        found = f"{url}: connected, but no ward page listens to {bed}"
        return Finding("broker", "warn", found, "start dolor ward, or another receiver of alerts")
    return Finding("broker", "ok", f"{url}: connected, and a message was accepted")
