"""A ward made by its own commands, in a folder, with a real Mosquitto on loopback."""

import getpass
import zipfile
from pathlib import Path

from click.testing import CliRunner

from dolor.cli import main
from dolor.config import Config, load_config
from dolor.device.check.broker import check_broker
from tests.support.broker import Broker, free_port
from tests.support.wards import PASSWORD


class SiteBroker(Broker):
    """Runs the settings that `dolor ward init` wrote."""

    def __init__(self, ward_folder: Path, port: int) -> None:
        super().__init__(ward_folder / "running")
        self.port = port
        include = f"user {getpass.getuser()}\ninclude_dir {ward_folder}/mosquitto/conf.d\n"
        (self.folder / "mosquitto.conf").write_text(include)

    def restart(self) -> None:
        self.stop()
        self.start()


class FolderSite:
    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, folder / "ward" / "ward.toml"
        self.port = free_port()

    def run(self, *words, status: int = 0) -> str:
        return dolor("ward", "--config", self.config, *words, status=status)

    def init(self, *more, status: int = 0) -> str:
        words = ("--host", "127.0.0.1", "--admin", "kim", "--broker-port", self.port)
        return self.run("init", *words, *more, status=status)

    def broker(self) -> SiteBroker:
        return SiteBroker(self.config.parent, self.port)

    def client(self, command: str, name: str, *more, into: str = "") -> Config:
        """Enrol or renew, and return the settings of the unzipped file."""
        self.run(command, name, "--out", self.folder, *more)
        zipfile.ZipFile(self.folder / f"{name}.enrol.zip").extractall(self.folder / (into or name))
        return load_config(self.folder / (into or name) / "dolor.toml")


def dolor(*words, status: int = 0) -> str:
    result = CliRunner().invoke(
        main, list(map(str, words)), f"{PASSWORD}\n", catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.output


def gets_in(config: Config) -> bool:
    return list(check_broker(config))[-1].verdict != "fail"
