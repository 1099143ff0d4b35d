"""Numbers of any width, side by side in lanes of 32 or 64 bits.

The numbers are cut into as many runs as a lane has bits. Lane i of the packed rows holds number i
of each run in turn, so every loop here works on whole vectors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair_services.engine.compiling import compile_kernels, compiled

_LANES = ("u4", "u8")
_ONES = np.uint64(2**64 - 1)


def layout(count: int, width: int) -> tuple[type[np.generic], tuple[int, int]]:
    """The type and shape of so many packed numbers."""
    if not 1 <= width <= 64:  # the kernels check no bounds
        raise ValueError("a packed number has from 1 to 64 bits")
    lane, bits = (np.uint32, 32) if width <= 32 else (np.uint64, 64)
    length = max(-(-count // bits), 1)
    runs = -(-count // length)
    return lane, (-(-runs * width // bits), length)


@compiled(*(f"void({lane}[::1], i8, {lane}[:, ::1])" for lane in _LANES))
def pack(values: NDArray[Any], width: int, packed: NDArray[Any]) -> None:
    """`packed` comes in as zeros."""
    lane, bits, length = values.dtype.type, 8 * values.itemsize, packed.shape[1]
    mask = lane(_ONES >> np.uint64(64 - width))
    for run in range(-(-len(values) // length)):
        source, (row, shift) = values[run * length : (run + 1) * length], divmod(run * width, bits)
        target, up = packed[row], lane(shift & bits - 1)
        for i in range(len(source)):
            target[i] |= lane((source[i] & mask) << up)
        if shift + width > bits:
            target, down = packed[row + 1], lane(bits - shift & bits - 1)
            for i in range(len(source)):
                target[i] = (source[i] & mask) >> down


@compiled(*(f"void({lane}[:, ::1], i8, {lane}[::1])" for lane in _LANES))
def unpack(packed: NDArray[Any], width: int, values: NDArray[Any]) -> None:
    lane, bits, length = values.dtype.type, 8 * values.itemsize, packed.shape[1]
    mask = lane(_ONES >> np.uint64(64 - width))
    for run in range(-(-len(values) // length)):
        target, (row, shift) = values[run * length : (run + 1) * length], divmod(run * width, bits)
        first, down = packed[row], lane(shift & bits - 1)
        if shift + width > bits:
            second, up = packed[row + 1], lane(bits - shift & bits - 1)
            for i in range(len(target)):
                target[i] = lane(first[i] >> down | second[i] << up) & mask
        else:
            for i in range(len(target)):
                target[i] = first[i] >> down & mask


compile_kernels(__name__)
