"""`dolor record`."""

import contextlib
import logging
from pathlib import Path

import click

from dolor.commands.options import CONFIG_OPTION, PATH
from dolor.config import load_config
from dolor.core.bundle.codec import load_bundle
from dolor.core.records import Tick
from dolor.device.bed import Bed
from dolor.device.feed import is_stand_in, open_feed
from dolor.device.process import on_stop_signal, set_up_log
from dolor.device.recording import RecordingWriter, describe_run
from dolor.protocol.messages import encode

log = logging.getLogger(__name__)


@click.command()
@CONFIG_OPTION
@click.option("--out", required=True, type=PATH, help="A new folder for the recording.")
@click.option(
    "--seconds", type=click.IntRange(1, 86400), default=600, show_default=True, help="Its length."
)
@click.option("--video", is_flag=True, help="Also keep the patient's picture and raw signals.")
@click.option("--bundle", type=PATH, help="In place of the default model.")
@click.option("--json", "as_json", is_flag=True, help="Print the assessments and alerts.")
def command(
    config_path: Path, out: Path, seconds: int, video: bool, bundle: Path | None, as_json: bool
) -> None:
    """Save a recording for replay and training: features only, unless --video is given.

    It needs the sensors to itself, so stop the service first. To keep features while
    monitoring, set `folder` under [record] instead. Ctrl-C ends it early.
    """
    set_up_log()
    out, model = out.absolute(), load_bundle(bundle)
    config = load_config(config_path)
    # A fresh bed that takes no commands is what a replay starts from, so the two agree.
    with (
        open_feed(config, config_path) as feed,
        contextlib.closing(Bed(config, model, simulated=is_stand_in(config))) as bed,
        contextlib.closing(
            RecordingWriter(out, video, describe_run(bed.monitor, config, is_stand_in(config)))
        ) as writer,
    ):
        bed.monitor.measures_everything = True
        on_stop_signal(feed.stop)
        log.warning("recording %s; no alert is sent meanwhile", "video" if video else "features")
        saved = None
        for sample in feed:
            writer.add(sample)
            for message in bed.push(sample):
                if as_json:
                    click.echo(encode(message))
            if (latest := bed.monitor.latest) is not saved and latest and latest.window:
                saved = latest
                writer.add_window(latest.window)
            if isinstance(sample, Tick) and sample.time_s >= seconds:
                break
    log.info("saved %.0f s in %s", saved.time_s if saved else 0, out)
