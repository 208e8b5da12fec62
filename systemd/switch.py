"""Make a newly built release the running one, and go back if it does not come up.

install.sh runs this with the system's Python, so that it depends on neither release.
"""

import argparse
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

SERVICES = ("dolor", "dolor-ward")
STEADY_S = 45.0  # longer than the watchdog takes to notice a hang
WORKING_WITHIN_S = 120.0
POLL_S = 1.0
SELF_CHECK = """
import pathlib, sys
import dolor.cli
bed, ward = (pathlib.Path(sys.argv[1], name) for name in ("dolor.toml", "ward.toml"))
if bed.exists():
    from dolor.config import load_config
    from dolor.core.bundle.codec import load_bundle
    from dolor.core.bundle.vectors import run_vectors
    load_config(bed)
    bundle = load_bundle()
    run_vectors(bundle.heads, bundle.face_model, bundle.vectors)
if ward.exists() and pathlib.Path(sys.prefix, "units", "dolor-ward.service").exists():
    from dolor_ward.settings import load_ward_config
    load_ward_config(ward)
"""


class UpgradeError(Exception):
    pass


class Machine:
    """With a `root` it is only a folder of files, and no service is touched."""

    def __init__(self, root: Path | None) -> None:
        self.live = root is None
        self.root = root or Path("/")
        self.current = self.root / "opt/dolor/venv"
        self.previous = self.root / "opt/dolor/previous"
        self.releases = self.root / "opt/dolor/releases"
        self.units = self.root / "etc/systemd/system"

    def systemctl(self, *words: str) -> str:
        if not self.live:
            return ""
        done = subprocess.run(["systemctl", *words], capture_output=True, text=True)
        if done.returncode:
            raise UpgradeError(done.stderr.strip().partition("\n")[0])
        return done.stdout

    def state(self, service: str) -> dict[str, str]:
        shown = self.systemctl("show", service, "--property=ActiveState,InvocationID,StatusText")
        return dict(line.split("=", 1) for line in shown.splitlines())

    def working(self, service: str) -> set[str]:
        """Return the sensors and links that a bed says it has in working order."""
        return set(self.state(service).get("StatusText", "").partition("working:")[2].split())

    def point_at(self, release: Path) -> None:
        self.units.mkdir(parents=True, exist_ok=True)
        names = [unit.name for unit in (release / "units").iterdir()]
        for name in names:
            shutil.copyfile(release / "units" / name, self.units / name)
        _link(self.current, release)
        self.systemctl("daemon-reload")
        self.systemctl("enable", *names)


def switch(machine: Machine, release: Path) -> None:
    if not (release / "units").is_dir():
        raise UpgradeError("there is no earlier version to go back to")
    if release != machine.previous.resolve():  # which has run here, and may lack these names
        _run_self_check(machine, release)
    before = _running_release(machine)
    active = [s for s in SERVICES if machine.state(s).get("ActiveState") == "active"]
    if before is None or not active:
        machine.point_at(release)
    else:
        _switch_on_trial(machine, before, release, {s: machine.working(s) for s in active})
    if before is not None:
        _link(machine.previous, before)
    for old in set(machine.releases.iterdir()) - {release, before}:
        shutil.rmtree(old)


def _run_self_check(machine: Machine, release: Path) -> None:
    """Have the release read this machine's settings and load its model, while the old one runs."""
    command = [str(release / "bin/python"), "-I", "-c", SELF_CHECK, str(machine.root / "etc/dolor")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].rpartition("InputError: ")[2]
        raise UpgradeError(f"the new version fails its own check, so nothing has changed: {cause}")


def _running_release(machine: Machine) -> Path | None:
    if machine.current.is_dir() and not machine.current.is_symlink():
        # Version 0.1 was installed in place. Its scripts name that place, which becomes the link.
        (machine.current / "units").mkdir(exist_ok=True)
        for unit in machine.units.glob("dolor*.service"):
            shutil.copy(unit, machine.current / "units")
        _link(machine.current, machine.current.rename(machine.releases / "first"))
    return machine.current.resolve() if machine.current.exists() else None


def _switch_on_trial(
    machine: Machine, before: Path, release: Path, worked: dict[str, set[str]]
) -> None:
    print(f"Restarting {' and '.join(worked)}, and watching for {STEADY_S:.0f} s.", flush=True)
    copies: dict[Path, Path] = {}
    try:
        machine.systemctl("stop", *worked)
        for path in _databases(machine, worked):
            copies[path] = Path(shutil.copy2(path, path.with_name(f".{path.name}.before")))
        machine.point_at(release)
        machine.systemctl("start", *worked)
        _watch(machine, worked)
    except (UpgradeError, OSError, KeyboardInterrupt) as error:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        machine.systemctl("stop", *worked)
        for path, copy in copies.items():
            _undo_migration(path, copy)
        machine.point_at(before)
        machine.systemctl("start", *worked)
        cause = str(error) or "it was interrupted"
        raise UpgradeError(
            f"that version did not come up, and the other is running again: {cause}"
        ) from None
    finally:
        for service in worked:
            for copy in (machine.root / "var/lib" / service).glob(".*.before*"):
                copy.unlink()


def _watch(machine: Machine, worked: dict[str, set[str]]) -> None:
    """Return once each service has stayed up, with all that worked before the switch working."""
    started_s = time.monotonic()
    runs = {service: machine.state(service)["InvocationID"] for service in worked}
    missing = {service: set(parts) for service, parts in worked.items()}
    while True:
        for service, run in runs.items():
            state = machine.state(service)
            if (state["ActiveState"], state["InvocationID"]) != ("active", run):
                raise UpgradeError(f"{service} stopped; see journalctl -u {service}")
            missing[service] -= machine.working(service)
        lost, waited_s = sorted(set().union(*missing.values())), time.monotonic() - started_s
        if waited_s >= STEADY_S and not lost:
            return
        if waited_s >= WORKING_WITHIN_S:
            raise UpgradeError(f"it no longer has {' or '.join(lost)} working")
        time.sleep(POLL_S)


def _databases(machine: Machine, services: Iterable[str]) -> Iterator[Path]:
    """Yield the stopped services' databases, each made whole in its one file."""
    for service in services:
        for pattern in ("*.db", "*.sqlite"):
            for path in sorted((machine.root / "var/lib" / service).glob(pattern)):
                _format_of(path)
                yield path


def _format_of(path: Path) -> int | None:
    """Opening and closing it also folds in any journal that a kill has left."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]
    return None


def _undo_migration(path: Path, copy: Path) -> None:
    """Keep what the trial stored, unless it is in a format that the old version would refuse."""
    if _format_of(path) != _format_of(copy):
        owner = path.parent.stat()
        os.chown(copy, owner.st_uid, owner.st_gid)
        copy.replace(path)
        print(f"{path} is as it was before the upgrade, without what was stored during it.")


def _link(link: Path, target: Path) -> None:
    new = link.with_name(f".{link.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    os.sync()  # the release is whole on disk before anything names it
    new.replace(link)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("--root", type=Path)
    arguments = parser.parse_args()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a lost SSH session must not end the trial
    try:
        switch(Machine(arguments.root), arguments.release.resolve())
    except (UpgradeError, OSError) as error:
        sys.exit(f"install.sh: {error}")
    print("Installed.")


if __name__ == "__main__":
    main()
