"""Serve other libraries. A host is imported only when its backend is used."""

from .causal_learn import register
from .dowhy import pvalue
from .patching import accelerate
from .scikit_learn import score_func

__all__ = ["accelerate", "pvalue", "register", "score_func"]
