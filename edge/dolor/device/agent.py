"""`dolor run`: the one loop."""

import logging
from contextlib import ExitStack, closing

from dolor.config import Config
from dolor.core.bundle.codec import Bundle
from dolor.core.records import Sample, Window
from dolor.device.bed import Bed
from dolor.device.feed import Feed, is_stand_in
from dolor.device.health import Health
from dolor.device.process import notify_systemd
from dolor.device.updates.updater import Updater
from dolor.protocol.messages import BedMessage

log = logging.getLogger(__name__)


class Agent(ExitStack):
    """A bed, and the updater that proposes its models."""

    def __init__(self, config: Config, connect: bool = True) -> None:
        super().__init__()
        self.config = config
        state_dir = config.device.state_path
        with ExitStack() as stack:
            self.updater = stack.enter_context(closing(Updater(config, state_dir)))
            bundle = self.updater.first_bundle()
            if config.camera is not None:
                _load_vision(bundle, config)
            bed = Bed(
                config,
                bundle,
                state_dir,
                connect,
                simulated=is_stand_in(config),
                keep_features=True,
            )
            self.bed = stack.enter_context(bed)
            self.updater.listen(bed.link)
            self._follow_updater()
            self.push(stack.pop_all())

    def run(self, feed: Feed) -> None:
        """Monitor until the feed stops."""
        with closing(Health(self.config, self.bed, feed)) as health:
            log.info("monitoring %s as %s", self.config.bed.id, self.bed.monitor.profile)
            notify_systemd("READY=1")
            for sample in feed:
                if messages := self.step(sample):
                    health.show(messages)
            notify_systemd("STOPPING=1")

    def step(self, sample: Sample | Window | None) -> list[BedMessage]:
        """Return the sample's messages, which by then are stored and on their way."""
        stay = self.bed.monitor.stay
        try:
            messages = self.bed.push(sample)
        except Exception as error:
            self.updater.blame(error)  # raises it again, unless another model can take over
            self._follow_updater()
            messages = self.bed.push(None)
        if messages or self.bed.monitor.stay != stay:
            self._follow_updater()
        return messages

    def _follow_updater(self) -> None:
        monitor = self.bed.monitor
        self.bed.follow(self.updater.propose(monitor.stay, monitor.latest, self.bed.shadow))


def _load_vision(bundle: Bundle, config: Config) -> None:
    """Meet a broken runtime now, and not on the day that a camera first gives a picture."""
    from dolor.core.vision.channel import FaceChannel

    FaceChannel(bundle.face_model, config.vision)
