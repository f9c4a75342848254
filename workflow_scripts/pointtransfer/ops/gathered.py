"""Matrix products of scattered rows on a CPU, without gathering them first.

BLAS would need a copy of the rows on the way in, another on the way out, and a call for each
offset of a sparse convolution. Together those cost more than the product.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import prange
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, register_jitable

from pointtransfer.ops import kernels

# A tile of the output stays in registers: this many rows, of this many vectors.
_ROWS = 6
_VECTOR_BYTES, _VECTORS = (64, 4) if "+avx512f" in get_host_cpu_features() else (32, 2)
_RUN = 16 * _ROWS  # pairs at a time, whose rows stay in cache


def _tile_of(vectors: int) -> Any:
    """c[c_rows[m] + n] += sum over k of a[a_rows[m] + a_steps[k]] * b[b_rows[k] + n].

    `m` runs from `top`, and `n` from `left`. Only a tile of one vector may pass `width`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        arrays = [
            context.make_array(t)(context, builder, v)
            for t, v in zip(signature.args[:7], arguments, strict=False)
        ]
        a, a_rows, a_steps, b, b_rows, c, c_rows = (array.data for array in arrays)
        count, depth = arrays[1].nitems, arrays[2].nitems
        top, left, width = arguments[7:]
        bits, index = signature.args[0].dtype.bitwidth, top.type
        lanes = 8 * _VECTOR_BYTES // bits
        vector, zero = ir.VectorType(a.type.pointee, lanes), ir.IntType(32)(0)

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def spread(value: Any) -> Any:
            first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, zero)
            return builder.shuffle_vector(first, first, ir.VectorType(zero.type, lanes)(None))

        def entry(array: Any, place: Any) -> Any:
            return builder.load(builder.gep(array, [place]))

        def vector_at(array: Any, start: Any, number: int) -> Any:
            place = builder.add(builder.add(start, left), index(number * lanes))
            return builder.bitcast(builder.gep(array, [place]), vector.as_pointer())

        numbers = ir.VectorType(index, lanes)(list(range(lanes)))
        inside = builder.icmp_signed("<", numbers, spread(builder.sub(width, left)))
        inside = inside if vectors == 1 else inside.type([1] * lanes)
        suffix, alignment = f"v{lanes}f{bits}", zero.type(bits // 8)

        def load(pointer: Any) -> Any:
            return call(
                f"llvm.masked.load.{suffix}.p0", vector, pointer, alignment, inside, vector(None)
            )

        # A short last tile repeats its first row, and stores only the real ones.
        rows = [builder.add(top, index(m)) for m in range(_ROWS)]
        are_real = [builder.icmp_signed("<", row, count) for row in rows]
        real_rows = [
            builder.select(real, row, top) for row, real in zip(rows, are_real, strict=True)
        ]
        starts = [builder.gep(a, [entry(a_rows, row)]) for row in real_rows]
        sums = [
            [cgutils.alloca_once_value(builder, vector(None)) for _ in range(vectors)] for _ in rows
        ]
        for number in range(vectors):  # the output arrives while the sums are taken
            for row in real_rows:
                pointer = vector_at(c, entry(c_rows, row), number)
                call("llvm.prefetch.p0", ir.VoidType(), pointer, *map(zero.type, (1, 3, 1)))
        with cgutils.for_range(builder, depth) as loop:
            step, b_row = entry(a_steps, loop.index), entry(b_rows, loop.index)
            factors = [load(vector_at(b, b_row, number)) for number in range(vectors)]
            for start, own in zip(starts, sums, strict=True):
                value = spread(entry(start, step))
                for factor, total in zip(factors, own, strict=True):
                    added = call(
                        f"llvm.fmuladd.{suffix}", vector, value, factor, builder.load(total)
                    )
                    builder.store(added, total)
        for row, is_real, own in zip(rows, are_real, sums, strict=True):
            with builder.if_then(is_real):
                for number, total in enumerate(own):
                    pointer = vector_at(c, entry(c_rows, row), number)
                    added = builder.fadd(load(pointer), builder.load(total))
                    call(
                        f"llvm.masked.store.{suffix}.p0",
                        ir.VoidType(),
                        added,
                        pointer,
                        alignment,
                        inside,
                    )

    @intrinsic
    def tile(context, a, a_rows, a_steps, b, b_rows, c, c_rows, top, left, width):  # type: ignore[no-untyped-def]
        return numba.void(a, a_rows, a_steps, b, b_rows, c, c_rows, *[numba.intp] * 3), generate

    return tile


_wide_tile, _double_tile, _single_tile = map(_tile_of, (_VECTORS, 2, 1))


@register_jitable
def multiply(
    a: np.ndarray,
    a_rows: np.ndarray,
    a_steps: np.ndarray,
    b: np.ndarray,
    b_rows: np.ndarray,
    c: np.ndarray,
    c_rows: np.ndarray,
    left: int,
) -> None:
    """Every tile from column `left` on. Rows and steps are offsets into the arrays' flat memory."""
    lanes, width = _VECTOR_BYTES // a.itemsize, c.shape[1]
    while left < width:
        whole = (width - left) // lanes
        vectors = _VECTORS if whole >= _VECTORS else 2 if whole >= 2 else 1
        for top in range(0, len(a_rows), _ROWS):
            if vectors == _VECTORS:
                _wide_tile(a, a_rows, a_steps, b, b_rows, c, c_rows, top, left, width)
            elif vectors == 2:
                _double_tile(a, a_rows, a_steps, b, b_rows, c, c_rows, top, left, width)
            else:
                _single_tile(a, a_rows, a_steps, b, b_rows, c, c_rows, top, left, width)
        left += vectors * lanes


@kernels.kernel
def add_mapped(
    rows: np.ndarray,
    weight: np.ndarray,
    transposes: bool,
    source: np.ndarray,
    target: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[target] += rows[source] @ weight[group], or its transpose."""
    inputs, outputs = rows.shape[1], out.shape[1]
    taken, given, steps = source * inputs, target * outputs, np.arange(inputs)
    matrix_rows, turned = steps * outputs, np.empty((inputs, outputs), weight.dtype)
    for k in range(len(weight)):
        first, end, matrix = bounds[k], bounds[k + 1], weight[k]
        if transposes and first < end:
            _transpose(matrix, turned)
            matrix = turned
        for run in prange((end - first + _RUN - 1) // _RUN):
            start = first + run * _RUN
            stop = min(end, start + _RUN)
            multiply(rows, taken[start:stop], steps, matrix, matrix_rows, out, given[start:stop], 0)


@kernels.kernel
def sum_outer(
    rows: np.ndarray,
    others: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[group] = rows[source].T @ others[target]."""
    inputs, outputs = rows.shape[1], others.shape[1]
    taken, given, columns = source * inputs, target * outputs, np.arange(inputs)
    matrix_rows = columns * outputs
    for k in prange(len(out)):
        matrix = out[k]
        for i in range(inputs):
            for o in range(outputs):
                matrix[i, o] = 0
        for start in range(bounds[k], bounds[k + 1], _RUN):
            stop = min(bounds[k + 1], start + _RUN)
            multiply(
                rows, columns, taken[start:stop], others, given[start:stop], matrix, matrix_rows, 0
            )


@kernels.kernel
def add_outer(rows: np.ndarray, others: np.ndarray, upper_only: bool, out: np.ndarray) -> None:
    """out += rows.T @ others. With `upper_only`, most of what is below the diagonal is left out."""
    inputs, outputs = out.shape
    taken, given = np.arange(len(rows)) * inputs, np.arange(len(rows)) * outputs
    columns, band = np.arange(inputs), _ROWS * (6 if inputs <= 128 else 11)
    matrix_rows = columns * outputs
    for number in prange((inputs + band - 1) // band):
        top = np.int64(number) * band
        own, left = slice(top, top + band), top // 32 * 32 * upper_only
        for start in range(0, len(rows), _RUN):
            run = slice(start, start + _RUN)
            multiply(
                rows, columns[own], taken[run], others, given[run], out, matrix_rows[own], left
            )


@intrinsic
def _transpose_square(context: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    """The 16 x 16 entries from (row, column), in four rounds of shuffles."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def line(which: int, row: Any, column: Any, step: int) -> Any:
            kind = signature.args[which]
            array = context.make_array(kind)(context, builder, arguments[which])
            place = [builder.add(row, row.type(step)), column]
            start = cgutils.get_item_pointer(context, builder, kind, array, place)
            return builder.bitcast(start, ir.VectorType(start.type.pointee, 16).as_pointer())

        row, column = arguments[2:]
        lines = [builder.load(line(0, row, column, step), align=1) for step in range(16)]
        woven = [lane + side for lane in range(16) for side in (0, 16)]
        halves = [ir.VectorType(ir.IntType(32), 16)(half) for half in (woven[:16], woven[16:])]
        for _ in range(4):
            lines = [
                builder.shuffle_vector(lines[i], lines[i + 8], h) for i in range(8) for h in halves
            ]
        for step, values in enumerate(lines):
            builder.store(values, line(1, column, row, step), align=1)

    return numba.void(matrix, out, numba.intp, numba.intp), generate


@register_jitable
def _transpose(matrix: np.ndarray, out: np.ndarray) -> None:
    rows, columns = matrix.shape
    if rows % 16 or columns % 16:
        for row in range(rows):
            for column in range(columns):
                out[column, row] = matrix[row, column]
        return
    for row in range(0, rows, 16):
        for column in range(0, columns, 16):
            _transpose_square(matrix, out, row, column)
