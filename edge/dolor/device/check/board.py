"""Checks of the board: permissions, clock, heat and power."""

import getpass
import os
import shutil
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

from dolor.config import Config
from dolor.device.check.findings import Finding, judge
from dolor.device.clock import is_clock_synced
from dolor.device.hardware import host

MIN_FREE_MIB = 100
HOT_C = 75.0
UNDERVOLTAGE_BITS, SLOWED_BITS, NOW_BITS = 0x10001, 0xE000E, 0xF


def check_permissions(config: Config) -> Iterator[Finding]:
    user = getpass.getuser()
    for node in filter(Path.exists, _device_nodes(config)):  # a missing one shows as its sensor
        allowed = os.access(node, os.R_OK | os.W_OK)
        yield judge(
            "permissions",
            allowed,
            f"{user} {'may' if allowed else 'may not'} use {node}",
            f"sudo usermod -aG $(stat -Lc %G {node}) {user}, then log in again",
        )
    state_dir = config.device.state_path
    nearest = next(folder for folder in (state_dir, *state_dir.parents) if os.path.exists(folder))  # noqa: PTH110
    allowed = nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
    yield judge(
        "permissions",
        allowed,
        f"{user} {'may' if allowed else 'may not'} write in {state_dir}",
        "run the check as the service's user (sudo -u dolor), or change state_dir in [device]",
    )
    free_mib = shutil.disk_usage(nearest).free >> 20
    yield judge("disk", free_mib >= MIN_FREE_MIB, f"{free_mib} MiB free", "make room on the disk")


def _device_nodes(config: Config) -> Iterator[Path]:
    def node(prefix: str, name: int | str) -> Path:
        return Path(name if isinstance(name, str) else f"{prefix}{name}")

    if config.camera is not None and config.camera.kind == "picamera2":
        yield Path("/dev/media0")
    elif config.camera is not None and config.camera.kind in ("usb", "jetson"):
        yield node("/dev/video", config.camera.device)
    if config.sensors.wired:
        yield node("/dev/i2c-", config.sensors.port or config.sensors.i2c_bus)


def check_clock() -> Iterator[Finding]:
    synced = is_clock_synced()
    now = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    yield judge(
        "clock",
        synced,
        f"{now}, {'synchronised' if synced else 'not synchronised'}",
        "give timesyncd or chrony a time server; alarms work without one, but TLS needs the date",
        "warn",
    )


def check_throttling() -> Iterator[Finding]:
    bits, temperature_c = host.throttled_bits(), host.temperature_c()
    cooling = "add a heat sink or a fan, and keep the board out of the incubator's warm air"
    if bits is not None:
        for check, mask, trouble, fix in (
            ("power", UNDERVOLTAGE_BITS, "undervoltage", "use a stronger supply and a short cable"),
            ("throttling", SLOWED_BITS, "throttling", cooling),
        ):
            if bits & mask & NOW_BITS:
                yield Finding(check, "fail", f"{trouble} now", fix)
            else:
                found = f"{'' if bits & mask else 'no '}{trouble} since boot"
                yield judge(check, not bits & mask, found, fix, "warn")
    if temperature_c is not None:
        yield judge(
            "temperature", temperature_c < HOT_C, f"{temperature_c:.0f} °C", cooling, "warn"
        )
    if host.has_memory_controller() is False:
        found = "the kernel ignores the unit's limits, so the service turns all swap off"
        fix = "reboot; the installer has added cgroup_enable=memory to a Pi's cmdline.txt"
        yield Finding("memory limit", "warn", found, fix)
