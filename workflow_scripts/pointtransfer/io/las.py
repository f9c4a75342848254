"""LAS, and its compressed form LAZ."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import IO, Any

import numpy as np

from pointtransfer.io.geometry import Shape
from pointtransfer.io.limits import require_complete, require_plausible
from pointtransfer.io.text import some

BYTES_AT_ONCE = 2**25  # so that a false count fails before much memory is taken
_START = struct.Struct("<4s90xHII")  # signature, header's size, offset to the points, records
_RECORD_HEADER_BYTES, _EXTENDED_HEADER_BYTES = 54, 60
_OF_THE_BYTES = ("laszip encoded", "copc")  # records that say how this file's points are packed
_POINTWISE, _VARIABLE_CHUNKS = 1, (0, 2**32 - 1)


def read_las(path: Path) -> Shape:
    with _opened(path) as reader:
        header = reader.header
        parts = _parts(reader, BYTES_AT_ONCE // header.point_format.size)
        rows = np.concatenate([np.empty(0, header.point_format.dtype()), *(p.array for p in parts)])
    return _as_shape(rows, header)


def las_parts(path: Path, size: int) -> Iterator[Shape]:
    """Its points, `size` at a time."""
    with _opened(path) as reader:
        for part in _parts(reader, size):
            yield _as_shape(part.array, reader.header)


def copy_las(
    path: Path,
    out: Path,
    classes: Sequence[str],
    codes: Sequence[int] | None,
    size: int,
    found: Iterable[tuple[np.ndarray, np.ndarray]],
) -> None:
    """With a new classification. `found` has each part's classes, -1 for none, and confidences."""
    import laspy

    if not codes:
        raise ValueError(
            f"LAS holds numbers, and the model's classes are words: {some(classes)}. Write a .csv, "
            "or train on labels that are numbers, which a classes.txt may name"
        )
    with _opened(path) as reader:
        header = reader.header
        most = header.point_format.dimension_by_name("classification").max
        if max(codes) > most:
            raise ValueError(
                f"its point format {header.point_format.id} holds classes up to {most}, and the "
                f"model has {max(codes)}. Formats 6 to 10 hold 255, and a .csv holds any"
            )
        if header.global_encoding.waveform_data_packets_internal:
            raise ValueError("it holds waveforms, which cannot be copied. Write a .csv")
        header, extended = deepcopy(header), _extended_records(path, header)
        for records in (header.vlrs, extended):
            # As plain bytes, or laspy would work out some of their content again.
            records[:] = [
                laspy.VLR(one.user_id, one.record_id, one.description, one.record_data_bytes())
                for one in records
                if one.user_id not in _OF_THE_BYTES
            ]
        table, compresses = np.array([*codes, 0], np.uint8), out.suffix.lower() == ".laz"
        how = {"do_compress": compresses, "laz_backend": laspy.LazBackend.Lazrs}
        with laspy.open(out, "w", header=header, encoding_errors="surrogateescape", **how) as copy:
            for (labels, _), part in zip(found, _parts(reader, size), strict=True):
                part.classification = table[labels]
                copy.write_points(part)
            if extended:
                copy.write_evlrs(extended)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import laspy
    import lazrs  # type: ignore[import-untyped]

    size = path.stat().st_size
    with path.open("rb") as file:
        _check_start(file, size)
        try:
            # The parallel decompressor's threads would not survive a fork.
            reader = laspy.LasReader(file, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
            _check_points(path, reader.header, size)
            yield reader
        except laspy.LaspyException as error:
            raise ValueError(f"its LAS header cannot be used ({error!r})") from error
        except lazrs.LazrsError as error:
            raise ValueError(f"its compressed points are truncated or damaged ({error})") from error


def _parts(reader: Any, size: int) -> Iterator[Any]:
    count = 0
    for part in reader.chunk_iterator(size):
        count += len(part)
        yield part
    require_complete(count, reader.header.point_count)


def _as_shape(rows: np.ndarray, header: Any) -> Shape:
    import laspy

    las = laspy.ScaleAwarePointRecord(rows, header.point_format, header.scales, header.offsets)
    names = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return Shape(
        np.vstack([las.x, las.y, las.z]).T,
        columns=lambda: {name.lower(): np.array(las[name]) for name in names},
    )


def _extended_records(path: Path, header: Any) -> Any:
    """Those after the points, where LAS 1.4 may keep the coordinate system."""
    size, end = path.stat().st_size, header.start_of_first_evlr
    with path.open("rb") as file:
        for _ in range(header.number_of_evlrs):  # laspy would take their lengths on trust
            file.seek(min(end + 20, size))
            end += _EXTENDED_HEADER_BYTES + int.from_bytes(file.read(8), "little")
            require_complete(size, end, "bytes")
        header.read_evlrs(file)
    return header.evlrs or []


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
