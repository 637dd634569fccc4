"""Savings that rest on Numba's private parts, and so apply only to releases that we have tested.

With any other release, everything compiles through the public API alone, to the same results.
"""

import threading
from typing import Any, NamedTuple

import numba

_TESTED = ("0.61", "0.62", "0.63", "0.64", "0.65", "0.66", "0.67", "0.68")
_OVERRIDDEN = ("_optimize_functions", "_optimize_final_module", "_finalize_final_module")


class Shortcuts(NamedTuple):
    lock: Any  # held while compiling
    kernel: dict[str, Any]  # options of `njit`
    helper: dict[str, Any]
    with_allocation: dict[str, Any]
    without_allocation: dict[str, Any]


def find_shortcuts() -> Shortcuts:
    plain = Shortcuts(threading.RLock(), {}, {}, {}, {})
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

    class HelperCompiler(Compiler):  # type: ignore[misc]
        def define_pipelines(self) -> Any:
            self.state.library = HelperLibrary(self.state.targetctx.codegen(), "helper")
            return super().define_pipelines()

    kernel = {"no_cfunc_wrapper": True}
    helper = kernel | {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
    return Shortcuts(global_compiler_lock, kernel, helper, {"_nrt": True}, {"_nrt": False})
