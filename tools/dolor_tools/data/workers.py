"""Running jobs on every core, or on a Dask cluster."""

import logging
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from dolor.core.errors import InputError
from dolor_tools.data.digests import code_digest

CONNECT_TIMEOUT_S = 10
MAX_KEPT_BYTES = 1 << 30

_kept: ContextVar[joblib.Memory | None] = ContextVar("kept", default=None)


@contextmanager
def workers(jobs: int = -1, dask: str | None = None, cache: Path | None = None) -> Iterator[None]:
    """Spread `run_jobs` over processes. `dask` is a scheduler's address, or "local".

    Results of resumable jobs are kept under `cache`, so that a second run skips them.
    """
    memory = joblib.Memory(private_folder(cache / "fits"), verbose=0) if cache else None
    token = _kept.set(memory)
    try:
        with _backend(jobs, dask):
            yield
    finally:
        _kept.reset(token)
    if memory:
        memory.reduce_size(MAX_KEPT_BYTES)


def private_folder(folder: Path) -> Path:
    """Make a folder of the cache, which others may not read: features are personal data."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; choose another --cache") from None
    return folder.absolute()


@contextmanager
def _backend(jobs: int, dask: str | None) -> Iterator[None]:
    if dask is None:
        with joblib.parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
            yield
        return
    from distributed import Client

    try:
        if dask == "local":
            client = Client(
                n_workers=joblib.effective_n_jobs(jobs),
                threads_per_worker=1,
                dashboard_address=None,
                silence_logs=logging.ERROR,
            )
        else:
            client = Client(dask, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"{dask}: no Dask scheduler there: {error}") from None
    with client, joblib.parallel_config("dask", n_jobs=-1):
        yield


def run_jobs(
    calls: Iterable[Any], count: int, title: str, resumable: bool = False
) -> Iterator[Any]:
    """Yield the results of `joblib.delayed` calls in order, behind a progress bar.

    Calls are drawn as workers come free, so a generator of them keeps memory bounded.
    """
    if resumable and (memory := _kept.get()):
        code = code_digest("dolor"), code_digest("dolor_tools"), version("scikit-learn")
        kept_call = joblib.delayed(memory.cache(_call))
        calls = (kept_call(code, *call) for call in calls)
    if count:
        with _ctrl_c_deferred():
            results = joblib.Parallel(return_as="generator", batch_size=1)(calls)
        yield from tqdm(results, title, count, leave=False, disable=None)


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Workers started in here never see Ctrl-C, and so print no traceback. We stop them."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _call(_code: object, function: Callable[..., Any], arguments: tuple, options: dict) -> Any:
    """`_code` is only there to make a kept result stale when any code has changed."""
    return function(*arguments, **options)
