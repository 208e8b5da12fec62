"""The installer and the systemd units. tests/kernel/run.sh runs them under a real systemd."""

import subprocess
import sys

import pytest

from dolor.config import load_config
from tests.support.fakes.rig import program
from tests.support.installing import INSTALLER, install, offline_python
from tests.support.sites import FolderSite


@pytest.mark.parametrize("unit", sorted(INSTALLER.parent.glob("*.service")), ids=lambda p: p.name)
def test_systemd_accepts_the_unit(tmp_path, unit):
    text = unit.read_text().replace("/opt/dolor/venv/bin/dolor", sys.executable)
    (tmp_path / unit.name).write_text(text)
    command = [program("systemd-analyze"), "verify", tmp_path / unit.name]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert verified.returncode == 0
    assert unit.name not in verified.stderr


@pytest.mark.parametrize(
    ("numpy", "pins"),
    [
        ("1.24.2", " numpy==1.24.2"),
        ("2.2.4", " numpy==2.2.4"),
        ("1.21.5", ""),
    ],
)
def test_the_installer_keeps_the_system_numpy(tmp_path, numpy, pins):
    install(tmp_path / "board", offline_python(tmp_path, numpy), "ward")
    calls = (tmp_path / "calls").read_text().splitlines()
    venv, pip = (next(c for c in calls if c.startswith(f"-m {each}")) for each in ("venv", "pip"))
    assert pip.endswith(f"/..[ward]{pins}")
    assert ("--system-site-packages" in venv) == bool(pins)


def test_a_pi_is_enrolled_from_its_card_and_an_upgrade_keeps_its_settings(tmp_path):
    root, env, site = tmp_path / "a board", offline_python(tmp_path), FolderSite(tmp_path)
    boot, config = root / "boot/firmware", root / "etc/dolor/dolor.toml"
    site.init()
    site.run("enrol", "cot7", "--out", boot)
    (boot / "cmdline.txt").write_text("console=tty1 rootwait\n")
    (root / "etc/rpi").mkdir(parents=True)
    (root / "etc/rpi/swap.conf").touch()
    install(root, env, "incubator")
    assert (load_config(config).bed.id, load_config(config).bed.profile) == ("cot7", "neonate")
    assert [path.name for path in boot.iterdir()] == ["cmdline.txt"]
    first, settings = (root / "opt/dolor/venv").resolve(), config.read_text() + "# edited\n"

    config.write_text(settings + "[unknown]\n")
    assert "nothing has changed" in install(root, env, status=1)
    assert list((root / "opt/dolor/releases").iterdir()) == [first]

    config.write_text(settings)
    install(root, env)
    assert config.read_text() == settings and (root / "opt/dolor/venv").resolve() != first
    assert (boot / "cmdline.txt").read_text() == "console=tty1 rootwait cgroup_enable=memory\n"
    assert "Mechanism=zram\n" in (root / "etc/rpi/swap.conf.d/80-dolor.conf").read_text()
    assert (root / "etc/udev/rules.d/99-dolor-stick.rules").exists()
    units = sorted(path.name for path in (root / "etc/systemd/system").iterdir())
    assert units == ["dolor-enrol.service", "dolor.service"]
    install(root, env, "--back")
    assert (root / "opt/dolor/venv").resolve() == first
