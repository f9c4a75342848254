"""ScanNet's .sens streams, read by seeking: only one depth image is ever in memory."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointtransfer.core.errors import UserError
from pointtransfer.data.scans.frames import KEY_FRAME_STEP, Frame, check_intrinsics

VERSION = 4
RAW, ZLIB = 0, 1
MOST_PIXELS = 2**24  # far above any depth sensor's
_MATRIX = ("<f4", (4, 4))
# A stream is OPENING, the sensor's name, HEADER, then each FRAME with its colour and its depth.
OPENING = np.dtype([("version", "<u4"), ("name_bytes", "<u8")])
HEADER = np.dtype(
    [
        ("colour_intrinsics", _MATRIX),
        ("colour_extrinsics", _MATRIX),
        ("depth_intrinsics", _MATRIX),
        ("depth_extrinsics", _MATRIX),
        ("colour_codec", "<i4"),
        ("depth_codec", "<i4"),
        ("colour_size", "<u4", 2),
        ("depth_size", "<u4", 2),  # width, height
        ("units_per_metre", "<f4"),
        ("frames", "<u8"),
    ]
)
FRAME = np.dtype(
    [("pose", _MATRIX), ("times", "<u8", 2), ("colour_bytes", "<u8"), ("depth_bytes", "<u8")]
)


@dataclass(frozen=True)
class Stream:
    path: Path

    def files(self) -> list[Path]:
        return [self.path]

    def key_frames(self) -> Iterator[Frame]:
        place = "its header"
        try:
            # Unbuffered, or every seek would fetch colour that nobody wants.
            with self.path.open("rb", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                header = _read_header(file, size)
                for number in range(header["frames"]):
                    place = f"frame {number} of {header['frames']}"
                    entry = _read_record(file, FRAME)
                    _skip(file, int(entry["colour_bytes"]), size)
                    if number % KEY_FRAME_STEP:
                        _skip(file, int(entry["depth_bytes"]), size)
                        continue
                    depth = _read_depth(file, int(entry["depth_bytes"]), header)
                    yield Frame(number, depth, header["depth_intrinsics"], entry["pose"])
        except EOFError:
            raise UserError(f"{self.path} is truncated: it ends within {place}.") from None
        except (OSError, ValueError, zlib.error) as error:
            raise UserError(f"{self.path}: cannot read {place}: {error}.") from error


def _read(file: BinaryIO, count: int) -> bytes:
    content = file.read(count)
    if len(content) < count:
        raise EOFError
    return content


def _read_record(file: BinaryIO, layout: np.dtype) -> np.void:
    return np.frombuffer(_read(file, layout.itemsize), layout)[0]


def _skip(file: BinaryIO, count: int, size: int) -> None:
    if file.tell() + count > size:
        raise EOFError
    file.seek(count, os.SEEK_CUR)


def _read_header(file: BinaryIO, size: int) -> np.void:
    version, name_bytes = _read_record(file, OPENING).item()
    if version != VERSION:
        raise ValueError(f"it is not a .sens stream of version {VERSION} (it says {version})")
    _skip(file, name_bytes, size)
    header = _read_record(file, HEADER)
    width, height = header["depth_size"].tolist()
    if header["depth_codec"] not in (RAW, ZLIB):
        raise ValueError(f"its depth codec is {header['depth_codec']}, not raw (0) or zlib (1)")
    if not 0 < width * height <= MOST_PIXELS:
        raise ValueError(f"it claims depth images of {width} × {height} pixels")
    if not 0 < header["units_per_metre"] < np.inf:
        raise ValueError(f"its depth shift is {header['units_per_metre']}")
    check_intrinsics(header["depth_intrinsics"])
    return header


def _read_depth(file: BinaryIO, count: int, header: np.void) -> np.ndarray:
    width, height = header["depth_size"].tolist()
    expected = 2 * width * height
    wrong_size = ValueError(f"its depth is not an image of {width} × {height} pixels")
    # A damaged length must not decide how much memory is taken, here or in inflating.
    if count > 2 * expected + 1024:
        raise wrong_size
    content, whole = _read(file, count), True
    if header["depth_codec"] == ZLIB:
        inflater = zlib.decompressobj()
        content, whole = inflater.decompress(content, expected + 1), inflater.eof
    if len(content) != expected or not whole:
        raise wrong_size
    return np.frombuffer(content, "<u2").reshape(height, width) / header["units_per_metre"]
