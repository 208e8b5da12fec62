"""Time pain alarms from a bed's publishing to a pager's webhook, in a ward of 500 beds.

Run from the repository: python -m benchmarks.outbound_speed

`dolor ward` also sends to ntfy, HL7 and FHIR, and to an SMTP server that hangs. The beds are
scripted and share one connection. Each sends an assessment a second, and each alarm is answered.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
import psutil

from tests.support.broker import Broker, free_port, wait_until
from tests.support.outbound import Beds, tables
from tests.support.receivers import FhirStandIn, MllpServer, NtfyServer, SmtpServer, Webhook

ALARMS_PER_S = 3
ANSWERED_AFTER = 15  # later alarms


@click.command(help=__doc__)
@click.option("--beds", "count", default=500, show_default=True)
@click.option("--seconds", default=100, show_default=True)
def main(count: int, seconds: int) -> None:
    rng, names = random.Random(0), [f"bed{number}" for number in range(count)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(folder))
        receivers = Webhook(), NtfyServer(folder), SmtpServer(), MllpServer(), FhirStandIn()
        pager, ntfy, smtp, mllp, fhir = map(stack.enter_context, receivers)
        smtp.mode = "hang"
        (folder / "ward.toml").write_text(
            f"[server]\nport = {free_port()}\n{broker.toml()}"
            + tables("notify", *({"url": receiver.url} for receiver in (smtp, ntfy, pager)))
            + tables("hl7", {"host": "127.0.0.1", "port": mllp.port})
            + tables("fhir", {"url": fhir.url})
        )
        command = [sys.executable, "-m", "dolor", "ward", "--config", str(folder / "ward.toml")]
        ward = stack.enter_context(psutil.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(ward.kill)
        beds = stack.enter_context(Beds(broker))
        beds.raise_alarm(names[0])
        pager.wait_for()
        beds.switch_on(*names)
        time.sleep(3)
        ward.cpu_percent()
        raised_at, waiting, end = {}, deque[str](), time.monotonic() + seconds
        while time.monotonic() < end:
            before = time.time()
            waiting.append(beds.raise_alarm(rng.choice(names)))
            raised_at[waiting[-1]] = before
            if len(waiting) > ANSWERED_AFTER:
                beds.tell(waiting.popleft(), "acknowledged", "cleared")
            time.sleep(rng.expovariate(ALARMS_PER_S))
        load = f"{ward.cpu_percent():.0f}% of one core and {ward.memory_info().rss / 2**20:.0f} MiB"
        wait_until(lambda: len(mllp.received) >= len(beds.sent))
        wait_until(lambda: any(waiting[-1] in message["message"] for message in pager.received))
        pushed = "".join(message["message"] for message in ntfy.messages())
    delays_s = [
        min(message["at"] for message in pager.received if alarm in message["message"]) - time_s
        for alarm, time_s in raised_at.items()
    ]
    median, p99, worst = np.percentile(delays_s, [50, 99, 100])
    click.echo(
        f"{count} beds, {len(delays_s)} alarms: to the first notification, median {median:.2f} s, "
        f"p99 {p99:.2f} s, worst {worst:.2f} s. {sum(alarm in pushed for alarm in raised_at)} "
        f"reached ntfy. The ward took {load}."
    )
    raise SystemExit(bool(p99 >= 1))


if __name__ == "__main__":
    main()
