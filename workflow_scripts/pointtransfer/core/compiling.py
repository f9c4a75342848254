"""Compiling a loop with numba, through a cache that many jobs can fill at once."""

import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock

from pointtransfer.core.errors import UserError

_serial: list[Any] = []


def compiled(function: Callable[..., Any], uses: str = __file__, **options: Any) -> Any:
    """`numba.njit`, cached. `uses` is another file whose code the function holds."""
    twin = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    # Numba's cache goes by the name, and notices edits to the function's own file alone.
    settings = repr(sorted(options.items())).encode() + Path(uses).read_bytes()
    twin.__qualname__ = f"{function.__qualname__}_{zlib.crc32(settings):x}"
    if options.pop("reorders_sums", False):  # so that they vectorise; NaN keeps its meaning
        options["fastmath"] = {"contract", "reassoc"}
    try:  # beside the code, or in the user's cache folder if the install is read-only
        dispatcher = numba.njit(twin, cache=True, error_model="numpy", **options)
    except RuntimeError as error:
        raise UserError(
            f"compiled code cannot be stored ({error}). Set NUMBA_CACHE_DIR to a writable folder."
        ) from None
    compile_now = dispatcher.compile

    def compile_alone(signature: Any) -> Any:
        # Two jobs that store different signatures at once would give them one file.
        with FileLock(Path(dispatcher.stats.cache_path) / f"{twin.__qualname__}.lock"):
            return compile_now(signature)

    dispatcher.compile = compile_alone
    if not options.get("parallel"):
        _serial.append(dispatcher)
    return dispatcher


def load_cached() -> None:
    """Every cached form of the loops that start no threads, so that forks need not each load it."""
    for dispatcher in _serial:
        this_processor = dispatcher.targetctx.codegen().magic_tuple()
        for signature, processor, _ in dispatcher._cache._cache_file._load_index():
            if processor == this_processor and signature not in dispatcher.overloads:
                dispatcher.compile(signature)
