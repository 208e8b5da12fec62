"""`dolor run`."""

from pathlib import Path

import click

from dolor.commands.options import CONFIG_OPTION
from dolor.config import load_config
from dolor.device.agent import Agent
from dolor.device.feed import open_feed
from dolor.device.process import on_stop_signal, set_up_log


@click.command()
@CONFIG_OPTION
@click.option("--verbose", is_flag=True, help="Also log what the camera's libraries print.")
def command(config_path: Path, verbose: bool) -> None:
    """Monitor a bed until stopped with SIGTERM or Ctrl-C."""
    set_up_log(verbose)
    config = load_config(config_path)
    with open_feed(config, config_path) as feed:
        on_stop_signal(feed.stop)
        with Agent(config) as agent:
            agent.run(feed)
