"""Puts fake chips behind the I2C ioctls of the sampling process. A `Rig` puts it on the path."""

import fcntl
import sys

if any(word.endswith("hardware.ads1x15") for word in sys.orig_argv):
    from tests.support.fakes.scene import Scene, SceneBus

    fcntl.ioctl = SceneBus(Scene()).ioctl
