"""`dolor replay`."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click
from msgspec.structs import replace

from dolor.commands.options import check_bed_id
from dolor.commands.read_options import PATH, Number, OnceOnly, with_pipeline_options
from dolor.config import Config, load_config
from dolor.core.bundle.layers import load_as_run
from dolor.core.errors import InputError
from dolor.core.profiles import PROFILES, ProfileName
from dolor.core.records import Frame, Sample, SignalBlock, Window
from dolor.device.bed import Bed
from dolor.protocol.messages import AlertMessage, BedMessage, encode
from dolor.replay.inputs import ReplayInputs, read_baselines
from dolor.replay.readers import ReadOptions, kinds, stored
from dolor.replay.summary import Summary, alert_line

log = logging.getLogger(__name__)


@click.command("replay", cls=OnceOnly)
@click.option("--video", type=PATH, help="A video, a still, or a folder of pictures.")
@click.option("--signals", type=PATH, multiple=True, help="A signal file. May be repeated.")
@click.option("--recording", type=PATH, help="A folder from dolor record, in place of those.")
@click.option("--json", "as_json", is_flag=True, help="Print each assessment and alert as JSON.")
@click.option("--features", is_flag=True, help="Add every feature to each assessment.")
@click.option("--annotate", type=PATH, help="Draw landmarks, action units and score into an .mp4.")
@click.option("--profile", type=click.Choice(list(PROFILES)), help="The kind of patient.")
@click.option("--broker", metavar="URL", help="Publish to mqtt://HOST:PORT, and obey commands.")
@click.option("--bed", "bed_id", metavar="ID", help="The bed's name in topics and messages.")
@click.option("--state-dir", type=PATH, help="Keep the outbox and the patient's state here.")
@click.option("--speed", type=Number(0), default=0, help="1 is real time. Default: flat out.")
@with_pipeline_options
def command(
    video: Path | None,
    signals: tuple[Path, ...],
    recording: Path | None,
    as_json: bool,
    features: bool,
    annotate: Path | None,
    bundle: Path | None,
    config_path: Path | None,
    profile: ProfileName | None,
    broker: str | None,
    bed_id: str | None,
    state_dir: Path | None,
    speed: float,
    read_options: ReadOptions,
    baseline: tuple[Path, ...],
) -> None:
    """Run recordings through the live pipeline, and print what the monitor would have said."""
    config = _configure(config_path, profile, bed_id, broker)
    if bool(video or signals) == bool(recording):
        raise InputError("give --video, --signals or both, or else --recording")
    moves = video and video.suffix.lower() not in kinds.IMAGE_SUFFIXES
    if read_options.frames_per_s and not (moves or baseline):
        raise InputError("--fps: there is no video or folder of pictures for it to time")
    if baseline and state_dir:
        raise InputError(f"{state_dir}: keeps a baseline of its own; drop it or --baseline")
    if recording:
        stored.describe(recording)
    model = load_as_run(bundle) if bundle else None
    settings = config if config_path or profile else None
    baselines = read_baselines(baseline, read_options, model, settings)
    inputs = ReplayInputs(recording or video, signals, read_options, model, settings, baselines)
    if annotate and (inputs.features or not (video or recording)):
        raise InputError(f"{annotate}: there is no video to draw on")
    own = inputs.settings  # a bed's recording may have brought them
    bed_settings = replace(own.bed, id=config.bed.id)
    config = replace(config, bed=bed_settings, vision=own.vision, alarms=own.alarms)
    summary = Summary()
    with ExitStack() as stack:
        annotator = None
        if annotate:
            from dolor.replay.annotate import Annotator

            annotator = stack.enter_context(closing(Annotator(annotate, [video, *baseline])))
        bed = Bed(
            config,
            inputs.bundle,
            state_dir,
            connect=broker is not None,
            features=features,
            simulated=inputs.simulated,
            make_monitor=inputs.monitor,
        )
        stack.enter_context(bed)
        write_line, advance_to = _open_terminal(
            stack, inputs.recording.duration_s, as_json or features
        )

        def show(messages: list[BedMessage]) -> None:
            for message in messages:
                summary.add(message)
                advance_to(message.time)
                if annotator:
                    annotator.note(message)
                if as_json or features:
                    write_line(encode(message))
                elif isinstance(message, AlertMessage):
                    write_line(alert_line(message))

        items = inputs.samples(bed.monitor)
        for item in _paced(items, speed) if speed else items:
            show(bed.push(item))
            if annotator and isinstance(item, Frame):
                annotator.draw(item, bed.monitor.face, bed.monitor.face_fault)
        show(bed.close())
    if bed.monitor.latest is None:
        log.warning("the recording is under a second long, so nothing was assessed")
    elif not (as_json or features):
        click.echo(summary.text(bed.status()))
        if bed.monitor.latest.state == "calibrating" and not baseline:
            click.echo("It ended while calibrating: --baseline gives a short recording a score.")


def _configure(
    path: Path | None, profile: ProfileName | None, bed_id: str | None, broker: str | None
) -> Config:
    config = load_config(path)
    if bed_id is not None:
        check_bed_id(bed_id)
    bed = replace(config.bed, id=bed_id or config.bed.id, profile=profile or config.bed.profile)
    mqtt = config.mqtt if broker is None else config.mqtt.with_broker(broker)
    return replace(config, bed=bed, mqtt=mqtt)


def _paced(items: Iterable[Sample | Window], speed: float) -> Iterator[Sample | Window]:
    started_s = None
    for item in items:
        due_s = item.start_s if isinstance(item, SignalBlock) else item.time_s
        if started_s is None:  # a bed's later recordings begin hours into its run
            started_s = time.monotonic() - max(0, due_s - 1) / speed
        while (wait_s := started_s + due_s / speed - time.monotonic()) > 0:
            time.sleep(min(wait_s, 1))
        yield item


def _open_terminal(
    stack: ExitStack, duration_s: float | None, is_json: bool
) -> tuple[Callable[[str | bytes], None], Callable[[float], object]]:
    """Return how to print a line and how to move the progress bar, if someone can see one."""
    if not sys.stderr.isatty() or (is_json and sys.stdout.isatty()):
        return click.echo, lambda _: None
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    total = round(duration_s or 0) or None
    shape = "{percentage:3.0f}% |{bar}| {n}/{total} s, {remaining} left" if total else "{n} s"
    bar = stack.enter_context(tqdm(total=total, bar_format=shape, leave=False))
    stack.enter_context(logging_redirect_tqdm())

    def advance_to(time_s: float) -> None:
        bar.update(int(min(time_s, total or time_s)) - bar.n)

    return click.echo if is_json else lambda line: bar.write(str(line)), advance_to
