"""`phsic-fast compile`, and the head start that the other commands get on an empty cache."""

from .. import first_result
from ..engine.jit import ahead, cache
from ..engine.jit.compiler import KERNELS, kernel_name
from ..inputs.options import as_workers


def run(*, n_jobs: int | None) -> None:
    names, count = ahead.every_kernel(), as_workers(n_jobs).threads
    folder = cache.folder_of(KERNELS[names[0]].function)
    if folder is None:
        raise OSError(
            "no cache to fill: unset PHSIC_CACHE, or set NUMBA_CACHE_DIR to a writable folder"
        )
    todo = ahead.missing(names)
    ahead.compile_shares([todo[start::count] for start in range(count)])
    ahead.compile_shares([ahead.missing(todo)])  # here, where a failure shows its cause
    if left := ahead.missing(todo):
        raise OSError(f"{len(left)} of {len(names)} kernels could not be saved, as in {folder}")
    print(f"All {len(names)} kernels are compiled for this processor; {len(todo)} were not before.")


def compile_core(n_jobs: int | None = None) -> None:
    shares = [ahead.missing(list(map(kernel_name, share))) for share in first_result.OF_A_COMMAND]
    has_cache = all(shares) and cache.folder_of(KERNELS[shares[0][0]].function)
    if has_cache and as_workers(n_jobs).threads > 1:
        ahead.compile_shares(shares)
