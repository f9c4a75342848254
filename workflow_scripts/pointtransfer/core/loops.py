"""How the data jobs' loops are compiled. Unlike `ops.kernels`, this needs no torch."""

from functools import partial

from pointtransfer.core import compiling

# numba's cache watches one file, so a compiled function calls only those of its own module.
compiled = partial(compiling.compiled, nogil=True)
