"""Serve other libraries. A host is imported only when its backend is used."""

from importlib import import_module
from typing import Any

from .patching import accelerate
from .plugins import pvalue, register, score_func

__all__ = ["accelerate", "pvalue", "register", "score_func"]


def __getattr__(name: str) -> Any:
    if name in ("pgmpy", "tigramite"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
