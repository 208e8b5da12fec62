"""Time the board, a bed's page and the audit on a very large ward with a full history.

Run from the repository: python -m benchmarks.ward_board

The beds are puppets that speak once a second. The default history takes 7 GB.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import click
import psutil

from benchmarks.ward_history import fill
from tests.support.broker import Broker
from tests.support.browsers import launched, signed_in_page
from tests.support.puppets import Puppets, numbered
from tests.support.wards import WardProcess, ward_client

STEADY_S = 10
REPEATS = 3


@contextmanager
def speaking(puppets: Puppets, beds: list[str]) -> Iterator[None]:
    stop = threading.Event()

    def speak() -> None:
        due = time.monotonic()
        while not stop.wait(max((due := due + 1) - time.monotonic(), 0)):
            for number, bed in enumerate(beds):
                puppets.show(bed, vitals={"heart_rate_bpm": 70 + (number + due) % 3})

    thread = threading.Thread(target=speak)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@click.command(help=__doc__)
@click.option("--beds", default=1000, show_default=True)
@click.option("--days", default=30, show_default=True)
@click.option("--folder", type=Path, help="Keep the history here, for the next run.")
def main(beds: int, days: int, folder: Path | None) -> None:
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if not (folder / "ward.db").exists():
            fill(folder / "ward.db", beds, days, span_s=60)
        (folder / "backups").mkdir(exist_ok=True)
        (folder / "backups" / "ward-000001-now.db").touch()  # or it makes one during the run
        broker, started = stack.enter_context(Broker(folder)), time.monotonic()
        ward = stack.enter_context(WardProcess(folder, broker))
        server = psutil.Process(ward.process.pid)
        serving_s, cpu_s = time.monotonic() - started, sum(server.cpu_times()[:2])
        click.echo(f"{beds} beds, {days} days. Start: {serving_s:.1f} s ({cpu_s:.1f} s of CPU)")
        puppets = stack.enter_context(closing(Puppets(broker.settings())))
        # A bed's alarm does not queue behind other beds' assessments until it reaches the broker.
        crowd = stack.enter_context(closing(Puppets(broker.settings())))
        stack.enter_context(speaking(crowd, list(numbered(beds))))
        page = signed_in_page(stack.enter_context(launched()), ward.url)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        client = stack.enter_context(closing(ward_client(ward.url)))

        def clocks() -> tuple[float, ...]:
            drawn = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
            return time.monotonic(), sum(server.cpu_times()[:2]), drawn["TaskDuration"]

        def measure(words: str, job: Callable[[], object], repeats: int = REPEATS) -> None:
            runs = []
            for _ in range(repeats):
                before, _, after = clocks(), job(), clocks()
                # The browser's count starts again with each new page.
                runs.append([b - a if b >= a else b for a, b in zip(before, after, strict=True)])
            taken = [median(column) for column in zip(*runs, strict=True)]
            click.echo("{}: {:.2f} s (CPU: ward {:.2f} s, page {:.2f} s)".format(words, *taken))

        def show(path: str, part: str) -> None:
            page.goto(path)
            page.wait_for_function("part => document.querySelector(part)", arg=part)

        def ring() -> None:
            alarm = f'[data-alerts~="{puppets.ring(f"bed{beds}")}"]'
            page.wait_for_function("part => document.querySelector(part)", arg=alarm)

        measure("the board, opened", partial(show, "/", ".tile .trend rect"))
        page.wait_for_timeout(3000)
        measure("the board, left open", partial(page.wait_for_timeout, 1000 * STEADY_S), 1)
        measure("an alarm, from the bed to the board", ring)
        measure("a bed's page, opened", partial(show, "/beds/bed7", ".tile .trend rect"))
        for path in (f"/audit?days={days}", "/handover"):
            measure(path, lambda path=path: client.get(path).raise_for_status(), 1)
        click.echo(f"the ward then holds {server.memory_info().rss / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
