"""Running the real installer into a folder, with this environment in place of a download."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.fakes.rig import ROOT

INSTALLER = ROOT / "systemd" / "install.sh"
_PYTHON = """#!/bin/bash
echo "$*" >>{calls}
case $2 in
*"print(numpy."*) echo {numpy} ;;
pip) ;;
venv)
    install -D "$0" "${{!#}}/bin/python"
    printf '#!/bin/sh\\nexec %q -m dolor "$@"\\n' {real} | install /dev/stdin "${{!#}}/bin/dolor"
    ;;
*) exec {real} "$@" ;;
esac
"""


def offline_python(folder: Path, numpy: str = "0") -> dict[str, str]:
    """Return an environment whose PYTHON notes each call in `calls`, and has pip do nothing."""
    python, quoted = folder / "python", map(shlex.quote, (str(folder / "calls"), sys.executable))
    python.write_text(_PYTHON.format(calls=next(quoted), real=next(quoted), numpy=numpy))
    python.chmod(0o755)
    return {**os.environ, "PYTHON": str(python)}


def install(root: Path, env: dict[str, str], *words, status: int = 0) -> str:
    command = [INSTALLER, *words, "--root", root]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr
