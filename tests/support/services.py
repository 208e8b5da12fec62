"""The service's loop on the simulated patient, without waiting on a clock."""

from dolor.config import load_config
from dolor.device.agent import Agent
from dolor.device.feed import Feed
from dolor.device.governor import FrameRateGovernor
from dolor.device.playback import play_simulated
from tests.support.fakes.virtual import VirtualTimeline


def simulated_service(tmp_path, broker, face=True, device="", limit_mib=4096, tables="", **mqtt):
    """The limit is high because the service shares its process with all of pytest."""
    device += f"\nmax_memory_mib = {limit_mib}"
    path = tmp_path / "dolor.toml"
    own = f'[device]\nstate_dir = "{tmp_path}"\n{device}\n[models]\ndrop_folders = []\n'
    path.write_text(own + tables + broker.toml(**mqtt))
    feed = Feed([play_simulated(face, True)], VirtualTimeline(), FrameRateGovernor(15))
    return Agent(load_config(path)), feed
