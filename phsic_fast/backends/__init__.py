"""Serve other libraries. A host is imported only when its backend is used."""

from .patching import accelerate
from .plugins import pvalue, register, score_func

__all__ = ["accelerate", "pvalue", "register", "score_func"]
