"""How the data jobs' loops are compiled. Unlike `ops.kernels`, this needs no torch."""

import numba

# numba's cache watches one file, so a compiled function calls only those of its own module.
compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
