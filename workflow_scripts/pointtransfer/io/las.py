"""LAS, and its compressed form LAZ."""

import struct
from pathlib import Path
from typing import IO, Any

import numpy as np

from pointtransfer.io.geometry import Shape
from pointtransfer.io.limits import require_complete, require_plausible

BYTES_AT_ONCE = 2**25  # so that a false count fails before much memory is taken
_START = struct.Struct("<4s90xHII")  # signature, header's size, offset to the points, records
_RECORD_HEADER_BYTES = 54
_POINTWISE, _VARIABLE_CHUNKS = 1, (0, 2**32 - 1)


def read_las(path: Path) -> Shape:
    import laspy
    import lazrs  # type: ignore[import-untyped]

    size = path.stat().st_size
    with path.open("rb") as file:
        _check_start(file, size)
        try:
            # The parallel decompressor's threads would not survive a fork.
            reader = laspy.LasReader(file, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
            header = reader.header
            _check_points(path, header, size)
            parts = reader.chunk_iterator(BYTES_AT_ONCE // header.point_format.size)
            rows = np.concatenate(
                [np.empty(0, header.point_format.dtype()), *(p.array for p in parts)]
            )
        except laspy.LaspyException as error:
            raise ValueError(f"its LAS header cannot be used ({error!r})") from error
        except lazrs.LazrsError as error:
            raise ValueError(f"its compressed points are truncated or damaged ({error})") from error
    require_complete(len(rows), header.point_count)
    las = laspy.ScaleAwarePointRecord(rows, header.point_format, header.scales, header.offsets)
    names = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return Shape(
        np.vstack([las.x, las.y, las.z]).T,
        columns=lambda: {name.lower(): np.array(las[name]) for name in names},
    )


def _check_start(file: IO[bytes], size: int) -> None:
    """laspy would make an object for every record that the header claims."""
    signature, header_bytes, offset, records = _START.unpack(
        file.read(_START.size).ljust(_START.size, b"\0")
    )
    file.seek(0)
    if signature != b"LASF":
        raise ValueError("it is not LAS: it does not begin with 'LASF'")
    require_complete(size, max(offset, header_bytes, _START.size), "bytes of its header")
    if records * _RECORD_HEADER_BYTES > offset:
        raise ValueError(f"its header is damaged: it claims {records:,} variable-length records")


def _check_points(path: Path, header: Any, size: int) -> None:
    start, count, row = header.offset_to_point_data, header.point_count, header.point_format.size
    if not header.are_points_compressed:
        require_complete((size - start) // row, count)
        return
    require_plausible(count * row, size)
    for record in header.vlrs.get("LasZipVlr") if count else ():
        compressor, chunk_size = struct.unpack_from("<H10xI", record.record_data)
        if compressor != _POINTWISE:
            _check_chunk_table(path, start, size)
        elif chunk_size in _VARIABLE_CHUNKS:
            raise ValueError(
                "it has the compression of LASzip 1, which cannot be read; "
                "save it again with a current LASzip or PDAL"
            )


def _check_chunk_table(path: Path, start: int, size: int) -> None:
    """lazrs reserves memory for every chunk that it claims, and aborts the process if it cannot."""
    with path.open("rb") as file:
        for pointer in (start, size - 8):  # a writer that cannot seek puts it last
            file.seek(pointer)
            if (table := int.from_bytes(file.read(8), "little", signed=True)) > start:
                file.seek(min(table + 4, size))
                if (chunks := int.from_bytes(file.read(4), "little")) > size:
                    raise ValueError(f"its table of chunks is damaged: it claims {chunks:,}")
                return
