"""Pure HSIC: measure and test any kind of dependence, for one pair or for a whole table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import __version__ as __version__

if TYPE_CHECKING:
    from . import backends, causal, datasets, plots
    from .conditional import conditional_test
    from .effect.interval import Association
    from .effect.pair import association
    from .graphs import network
    from .independence import IndependenceResult, independence_test
    from .joint.mutual import joint_test
    from .kernels import Delta, Gaussian, Laplace, Linear, Precomputed
    from .measures import Dependence, dependence, hsic, phsic, pure, shsic
    from .reading import read
    from .reporting import report
    from .screening.matrix import pairwise
    from .screening.screen import screen
    from .selection.select import select
    from .selection.selector import Selector as Selector

__all__ = [
    "Association",
    "Delta",
    "Dependence",
    "Gaussian",
    "IndependenceResult",
    "Laplace",
    "Linear",
    "Precomputed",
    "association",
    "backends",
    "causal",
    "conditional_test",
    "datasets",
    "dependence",
    "hsic",
    "independence_test",
    "joint_test",
    "network",
    "pairwise",
    "phsic",
    "plots",
    "pure",
    "read",
    "report",
    "screen",
    "select",
    "shsic",
]

# Names load on first use, because Numba and pandas each take a good part of a second.
_MODULES = {
    "kernels": ("Delta", "Gaussian", "Laplace", "Linear", "Precomputed"),
    "measures": ("Dependence", "dependence", "hsic", "phsic", "pure", "shsic"),
    "independence": ("IndependenceResult", "independence_test"),
    "joint.mutual": ("joint_test",),
    "effect.interval": ("Association",),
    "effect.pair": ("association",),
    "conditional": ("conditional_test",),
    "screening.matrix": ("pairwise",),
    "screening.screen": ("screen",),
    "graphs": ("network",),
    "reading": ("read",),
    "reporting": ("report",),
    "selection.select": ("select",),
    "selection.selector": ("Selector",),  # not in __all__, since it needs scikit-learn
}


def __getattr__(name: str) -> Any:
    if name in ("backends", "causal", "datasets", "plots"):
        return import_module(f".{name}", __name__)
    for module, names in _MODULES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f".{module}", __name__), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
