"""What a whole process costs."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from dolor.core.errors import InputError

# Linux carries a parent's peak memory into its child's, so a tiny process does the starting.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - started)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    cpu_s: float
    peak_mib: float
    wall_s: float


def keep_bytecode_in(folder: Path, peer_python: Path | None) -> None:
    """Time both sides compiled, as pip leaves them, however they were installed."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
    if peer_python:  # dolor's first run is the slowest of its three, and so never counts
        run_measured(peer_python.absolute(), Path(__file__).with_name("peer_stack.py"), "--help")


def run_measured(*command: str | Path) -> tuple[Cost, list[str]]:
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(f"{command[0]}: failed: {done.stderr.strip().splitlines()[-1]}")
    *output, usage = done.stdout.splitlines()
    return Cost(*map(float, usage.split())), output


def dolor_cost(*arguments: str | Path, repeats: int = 3) -> Cost:
    """Return the median of a few runs."""
    costs = sorted(
        run_measured(sys.executable, "-m", "dolor", *arguments)[0] for _ in range(repeats)
    )
    return costs[repeats // 2]


def run_peer(python: Path, script: str, *arguments: str | Path) -> dict[str, Any]:
    """Run a script of this folder in the peers' environment, and return its own report."""
    path = Path(__file__).with_name(script)
    return json.loads(run_measured(python.absolute(), path, *arguments)[1][-1])
