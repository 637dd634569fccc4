"""Savings that rest on Numba's private parts, and so apply only to releases that we have tested.

With any other release, everything compiles through the public API alone, to the same results.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba

_TESTED = ("0.61", "0.62", "0.63", "0.64", "0.65", "0.66", "0.67", "0.68")
_OVERRIDDEN = ("_optimize_functions", "_optimize_final_module", "_finalize_final_module")


class Shortcuts(NamedTuple):
    lock: Any  # held while compiling
    hurried: Callable[[], contextlib.AbstractContextManager[None]]  # entered with the lock held
    kernel: dict[str, Any]  # options of `njit`
    helper: dict[str, Any]
    with_allocation: dict[str, Any]
    without_allocation: dict[str, Any]


def find_shortcuts() -> Shortcuts:
    plain = Shortcuts(threading.RLock(), contextlib.nullcontext, {}, {}, {}, {})
    if ".".join(numba.__version__.split(".")[:2]) not in _TESTED:
        return plain
    try:
        return _private_shortcuts()
    except (ImportError, AttributeError):
        return plain


def _private_shortcuts() -> Shortcuts:
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.targetconfig import ConfigStack
    from numba.core.typed_passes import NopythonRewrites
    from numba.core.types import BaseFunction
    from numba.core.untyped_passes import InlineClosureLikes

    for name in (*_OVERRIDDEN, "_get_module_for_linking"):
        getattr(JITCodeLibrary, name)

    class HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
        """A helper's code, which is optimised only once it is linked into a kernel.

        By default Numba optimises and assembles a helper, then does so again inside each caller
        at each level, which adds half to the time to the first result.
        """

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._final_module.data_layout

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True
            self._get_module_for_linking()  # keeps a copy for the callers
            for function in self._final_module.functions:
                if not function.is_declaration:
                    function.linkage = "available_externally"
            super()._finalize_final_module()

    define, resolve = Compiler.define_pipelines, BaseFunction.get_call_type
    resolved: dict[Any, Any] = {}

    def define_pipelines(self: Any) -> Any:
        """Numba's own `min` and `np.empty` are helpers too."""
        state, unused = self.state, set()
        if state.library is None and state.flags.no_cpython_wrapper:
            state.library = HelperLibrary(state.targetctx.codegen(), "helper")
        if state.func_id and state.func_id.modname.startswith(__name__.partition(".")[0]):
            unused = {InlineClosureLikes, NopythonRewrites}  # for closures and array expressions
        pipelines = define(self)
        for pipeline in pipelines:
            pipeline.passes[:] = [step for step in pipeline.passes if step[0] not in unused]
            pipeline.finalize()
        return pipelines

    def get_call_type(self: Any, context: Any, args: Any, keywords: Any) -> Any:
        """Numba tries every overload of `+` again at each use, several times over."""
        if keywords or not (flags := ConfigStack.top_or_none()):
            return resolve(self, context, args, keywords)
        if (key := (self, flags.nrt, *args)) not in resolved:
            signature = resolve(self, context, args, keywords)
            resolved[key] = signature, self.get_impl_key(signature)
        signature, self._impl_keys[signature.args] = resolved[key]
        return signature

    @contextlib.contextmanager
    def hurried() -> Iterator[None]:
        """The lock keeps the user's own functions from being compiled meanwhile."""
        with contextlib.ExitStack() as undo:
            for owner, function in (Compiler, define_pipelines), (BaseFunction, get_call_type):
                undo.callback(setattr, owner, function.__name__, getattr(owner, function.__name__))
                setattr(owner, function.__name__, function)
            yield

    kernel = {"no_cfunc_wrapper": True}
    helper = kernel | {"no_cpython_wrapper": True}
    return Shortcuts(global_compiler_lock, hurried, kernel, helper, {"_nrt": True}, {"_nrt": False})
