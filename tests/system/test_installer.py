"""The installer and the systemd units."""

import os
import subprocess
import sys

import pytest

from dolor.config import load_config
from tests.support.fakes.rig import ROOT, program

UNITS = ROOT / "systemd"


@pytest.mark.parametrize("name", ["dolor.service", "dolor-ward.service"])
def test_systemd_accepts_the_unit(tmp_path, name):
    text = (UNITS / name).read_text().replace("/opt/dolor/venv/bin/dolor", sys.executable)
    (tmp_path / name).write_text(text)
    command = [program("systemd-analyze"), "verify", tmp_path / name]
    verified = subprocess.run(command, capture_output=True, text=True)
    assert verified.returncode == 0
    assert name not in verified.stderr


@pytest.mark.parametrize(
    ("numpy", "pins"),
    [
        ("1.24.2", " numpy==1.24.2 opencv-python-headless<4.12"),
        ("2.2.4", " numpy==2.2.4"),
        ("1.21.5", ""),
    ],
)
def test_the_installer_keeps_the_system_numpy_and_an_edited_configuration(tmp_path, numpy, pins):
    python, root = tmp_path / "python", tmp_path / "a board"
    python.write_text(
        f'#!/bin/bash\necho "$*" >> "{tmp_path}/calls"\n[[ $2 != *numpy* ]] || echo {numpy}\n'
        '[[ $2 != venv ]] || install -D "$0" "${!#}/bin/python"\n'
    )
    python.chmod(0o755)
    command = [UNITS / "install.sh", "incubator", "--root", root]
    config = root / "etc" / "dolor" / "dolor.toml"
    subprocess.run(command, env={**os.environ, "PYTHON": str(python)}, check=True)
    assert load_config(config).bed.profile == "neonate"
    config.write_text("# edited")
    subprocess.run(command, env={**os.environ, "PYTHON": str(python)}, check=True)
    assert config.read_text() == "# edited"
    assert (root / "etc" / "systemd" / "system" / "dolor.service").exists()
    assert (root / "etc" / "udev" / "rules.d" / "99-dolor-stick.rules").exists()
    assert (config.parent / "keys").is_dir()
    *_, venv, pip = (tmp_path / "calls").read_text().splitlines()
    assert pip.endswith(f"/..{pins}")
    assert ("--system-site-packages" in venv) == bool(pins)
