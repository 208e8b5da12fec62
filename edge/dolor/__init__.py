"""dolor: a bedside pain monitor. Research software, not a certified medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dolor.core.errors import InputError

if TYPE_CHECKING:
    from dolor.replay.analysis import Analysis, analyse

__all__ = ["Analysis", "InputError", "analyse"]


def __getattr__(name: str) -> Any:
    """Load the pipeline only when it is asked for, so that `import dolor` stays light."""
    if name not in __all__:
        raise AttributeError(f"module 'dolor' has no attribute {name!r}")
    return getattr(import_module("dolor.replay.analysis"), name)
