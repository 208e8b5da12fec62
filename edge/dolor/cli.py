"""The `dolor` command. Each subcommand is imported only when it runs."""

import atexit
import gc
import importlib
import logging
import os
import traceback
from typing import Any

import click

from dolor.core.errors import InputError, opencv_fix
from dolor.version import __version__

_EXTRA_OF_MODULE = {
    "amqtt": "demo",
    "rich": "demo",
    "starlette": "ward",
    "uvicorn": "ward",
    "apprise": "ward",
    "argon2": "ward",
    "cryptography": "ward",
    "httpx": "ward",
    "pylsl": "lsl",
    "sse_starlette": "ward",
    "jinja2": "tools,ward",
    "joblib": "tools",
    "matplotlib": "tools",
    "pandas": "tools",
    "sklearn": "tools",
    "wfdb": "tools",
    "dask": "cluster",
    "distributed": "cluster",
    "mediapipe": "training",
    "skimage": "training",
    "torch": "training",
}


class Refusal(click.ClickException):
    exit_code = 2


def _is_from_opencv(error: ImportError) -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return error.name == "cv2" or any(f"{os.sep}cv2{os.sep}" in file for file in files)


class LazyGroup(click.Group):
    """Runs `command` from the module of `package` that has the subcommand's name."""

    def __init__(self, package: str, summaries: dict[str, str], description: str) -> None:
        super().__init__(help=description)
        self._package = package
        self._summaries = summaries
        click.version_option(__version__)(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        module = importlib.import_module(f"{self._package}.{cmd_name.replace('-', '_')}")
        return module.command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # The matrices are small: idle thread pools would cost more than they give.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
        atexit.register(gc.freeze)  # the last collection alone takes 60 ms
        logging.basicConfig(format="%(levelname)s: %(message)s")
        logging.getLogger("dolor").setLevel(logging.INFO)
        logging.getLogger("dolor_tools").setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise Refusal(" ".join(str(error).splitlines())) from None
        except ImportError as error:
            if _is_from_opencv(error):
                raise Refusal(opencv_fix(f"OpenCV does not load ({error})")) from None
            extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise Refusal(
                f"this needs {error.name}: in dolor's folder, run pip install '.[{extra}]'"
            ) from None


main = LazyGroup(
    "dolor.commands",
    {
        "demo": "Watch a simulated patient raise an alert.",
        "replay": "Run recordings through the live pipeline.",
        "run": "Monitor a bed.",
        "enrol": "Give this device its name and certificate, from the ward's file.",
        "check": "Check the mounting, wiring and settings of a device.",
        "record": "Save a recording for replay and training.",
        "verify": "Check a bundle as the device does before loading it.",
        "model": "Install, promote or roll back a model on this device.",
        "ward": "Serve the nurses' page.",
    },
    "A pain monitor for patients who cannot say that they hurt.\n\n"
    "Research software, not a certified medical device.",
)
