"""Where a public data set comes from, and fetching it."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from dolor.core.errors import InputError


@dataclass(frozen=True)
class Source:
    name: str  # a GitHub repository as owner/name, or a Python package
    version: str  # its commit, or the package's version
    credit: str
    licence: str

    @property
    def is_repository(self) -> bool:
        return "/" in self.name

    @property
    def address(self) -> str:
        if self.is_repository:
            return f"https://github.com/{self.name}/tree/{self.version}"
        return f"the Python package {self.name} {self.version}"


def fetch(source: Source, sources: Path) -> Path:
    """Return the source's folder under `sources`. One that is there already is taken as it is."""
    folder = sources / source.name
    if not folder.exists():
        partial = fresh_beside(folder)
        if source.is_repository:
            url = f"https://github.com/{source.name}"
            run("git", "init", "--quiet", partial)
            run("git", "-C", partial, "fetch", "--quiet", "--depth=1", url, source.version)
            run("git", "-C", partial, "checkout", "--quiet", "FETCH_HEAD")
        else:
            pip = sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"
            run(*pip, "--target", partial, f"{source.name}=={source.version}")
        partial.rename(folder)
    return folder


def fresh_beside(folder: Path) -> Path:
    """Return an empty folder to work in, so that half a job never has the final name."""
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    return partial


def run(*command: str | Path) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"{Path(command[0]).name} failed: {done.stderr.strip()[-400:]}")


def find(folder: Path, pattern: str) -> list[Path]:
    """Return the files of that name at any depth, in order. There must be one at least."""
    if found := sorted(folder.rglob(pattern)):
        return found
    raise InputError(f"{folder}: has no {pattern}")
