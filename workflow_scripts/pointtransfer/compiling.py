"""Compiling a loop with numba, through a cache that many jobs can fill at once."""

import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock


def compiled(function: Callable[..., Any], uses: str = __file__, **options: Any) -> Any:
    """`numba.njit`, cached. `uses` is another file whose code the function holds."""
    twin = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    # Numba's cache goes by the name, and notices edits to the function's own file alone.
    settings = repr(sorted(options.items())).encode() + Path(uses).read_bytes()
    twin.__qualname__ = f"{function.__qualname__}_{zlib.crc32(settings):x}"
    if options.pop("reorders_sums", False):  # so that they vectorise; NaN keeps its meaning
        options["fastmath"] = {"contract", "reassoc"}
    dispatcher = numba.njit(twin, cache=True, error_model="numpy", **options)
    compile_now = dispatcher.compile

    def compile_alone(signature: Any) -> Any:
        # Two jobs that store different signatures at once would give them one file.
        with FileLock(Path(dispatcher.stats.cache_path) / f"{twin.__qualname__}.lock"):
            return compile_now(signature)

    dispatcher.compile = compile_alone
    return dispatcher
