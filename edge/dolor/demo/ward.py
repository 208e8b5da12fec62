"""The ward's page on simulated beds, each with its own real pipeline, over a real broker."""

import itertools
import logging
import secrets
import tempfile
import threading
import time
import webbrowser
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dolor.config import Config
from dolor.core.bundle.codec import Bundle, load_bundle
from dolor.core.profiles import ProfileName
from dolor.core.records import Tick
from dolor.core.settings import BedSettings
from dolor.demo.broker import embedded_broker
from dolor.demo.simulation.patient import Script, SimulatedPatient
from dolor.device.bed import Bed
from dolor.protocol.messages import Care, ConfirmBaseline, encode
from dolor.protocol.settings import MqttSettings
from dolor_ward.accounts import User
from dolor_ward.database import Database
from dolor_ward.server import Server
from dolor_ward.settings import ServerSettings, WardConfig, WardSettings
from dolor_ward.station import Station
from dolor_ward.web.app import make_app
from dolor_ward.web.people import welcome

HEAD_START_S = 35  # run flat out, so that nobody waits for a dozen baselines
CONFIRM_AT_S = 33
NURSE = User("demo", "admin")
_CALM: Script = (("calm", 600),)


@dataclass(frozen=True, slots=True)
class Story:
    script: Script = _CALM
    profile: ProfileName = "adult"
    confirmed: bool = True
    care_at_s: int | None = None
    unplugged_at_s: int | None = None


STORIES = (
    Story(),
    Story((("calm", 38), ("pain", 50), ("calm", 120), ("pain", 90), ("calm", 900))),
    Story((("calm", 60), ("sleep", 240)), profile="dementia"),
    Story((("calm", 45), ("absent", 120), ("calm", 330), ("absent", 200))),
    Story((("calm", 45), ("smile", 15), ("calm", 30), ("chew", 10))),
    Story((("calm", 150), ("pain", 45), ("calm", 600))),
    Story(unplugged_at_s=70),
    Story(care_at_s=40),
    Story(confirmed=False),
    Story((("calm", 50), ("yawn", 5), ("calm", 60), ("sleep", 200))),
    Story((("calm", 300), ("dark", 40), ("calm", 300))),
    Story((("calm", 540), ("pain", 120), ("calm", 600))),
)


def run_ward_demo(
    seconds: float | None = None, port: int | None = None, beds: int = 12, open_browser: bool = True
) -> None:
    """Serve until interrupted, or for `seconds` of the patients' time. Nothing is kept."""
    for name in ("dolor.device", "dolor_ward"):  # the page says it all
        logging.getLogger(name).setLevel(logging.WARNING)
    names = {f"bed{number}": f"Bed {number}" for number in range(1, beds + 1)}
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        mqtt = stack.enter_context(embedded_broker())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ward = WardSettings(name="Simulated ward", backups_kept=0)
        server = ServerSettings(port=port) if port else ServerSettings()
        link = stack.enter_context(_serving(WardConfig(ward, server, mqtt, names), folder))
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        bundle = load_bundle()
        stories = zip(names, itertools.cycle(STORIES))
        lives = [
            stack.enter_context(closing(_live(bed, story, seed, bundle, mqtt)))
            for seed, (bed, story) in enumerate(stories)
        ]
        due = time.monotonic()
        for second in itertools.count(1):
            for life in lives:
                next(life, None)
            if seconds is not None and second >= seconds:
                break
            due = max(due + (second >= HEAD_START_S), time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))


@contextmanager
def _serving(config: WardConfig, folder: Path) -> Iterator[str]:
    """Serve from a thread, and yield a link that signs in without the password."""
    with closing(Database(folder / "ward.db")) as database:
        app = make_app(Station(config, database))
        server = Server(app, config.server)
        password, ticket = secrets.token_urlsafe(9), secrets.token_urlsafe(16)
        app.state.accounts.add(NURSE.name, NURSE.role, password)

        def enter(request: Request) -> Response:
            if not secrets.compare_digest(request.path_params["ticket"].encode(), ticket.encode()):
                return RedirectResponse("/sign-in", 303)
            return welcome(request, app.state.accounts.open_session(NURSE))

        app.routes.append(Route("/demo/{ticket}", enter))
        thread = threading.Thread(target=server.serve_until_stopped)
        thread.start()
        try:
            link = f"{config.server.url}/demo/{ticket}"
            click.echo(f"Open {link}")
            click.echo(f"or sign in as {NURSE.name} with the password {password}. Ctrl-C ends it.")
            yield link
        finally:
            server.should_exit = True
            thread.join()


def _live(
    bed_id: str, story: Story, seed: int, bundle: Bundle, mqtt: MqttSettings
) -> Generator[None, None, None]:
    """Run one bed, stopping after each second."""
    config = Config(bed=BedSettings(id=bed_id, profile=story.profile), mqtt=mqtt)
    with Bed(config, bundle, connect=True, simulated=True) as bed:
        for sample in SimulatedPatient(seed, story.script).samples(story.unplugged_at_s):
            bed.push(sample)
            if isinstance(sample, Tick):
                if story.confirmed and sample.time_s == CONFIRM_AT_S:
                    bed.inbox.put(encode(ConfirmBaseline(by=NURSE.name)))
                if sample.time_s == story.care_at_s:
                    bed.inbox.put(encode(Care(by=NURSE.name)))
                yield
