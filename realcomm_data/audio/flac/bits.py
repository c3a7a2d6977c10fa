"""Whole-word access to a FLAC stream's bytes, and its checksum."""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

U = np.uint64
STRIDE = 16
compiled = njit(nogil=True, cache=True)


def _crc_tables() -> np.ndarray:
    """Row n holds the CRC-16 of each byte followed by n zero bytes."""
    tables, crc = np.empty((STRIDE, 256), np.uint16), np.arange(256) << 8
    for table in tables:
        for _ in range(8):
            crc = (crc << 1 ^ (crc >> 15) * 0x8005) & 0xFFFF
        table[:] = crc
    return tables


CRC = _crc_tables()


@intrinsic
def load_word(context: Any, data: Any, byte: Any) -> Any:
    """The eight bytes from `byte` on, big-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bswap(builder.load(_address(context, builder, signature, arguments), align=1))

    return types.uint64(data, types.int64), generate


@intrinsic
def leading_zeros(context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate


@intrinsic
def store_word(context: Any, data: Any, byte: Any, word: Any) -> Any:
    """Put eight bytes from `byte` on, big-endian."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(builder.bswap(arguments[2]), _address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(data, types.int64, types.uint64), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(first, [arguments[1]]), context.get_value_type(types.uint64).as_pointer())


@compiled
def crc16(data: np.ndarray, start: int, stop: int, tables: np.ndarray) -> int:
    crc = 0
    while start + STRIDE <= stop:
        # Only the first two bytes wait for the sum so far.
        part, rest = data[start:], 0
        for place in range(2, STRIDE):
            rest ^= tables[STRIDE - 1 - place, part[place]]
        crc = rest ^ tables[STRIDE - 1, U(crc >> 8 ^ part[0])] ^ tables[STRIDE - 2, U(crc & 255 ^ part[1])]
        start += STRIDE
    for byte in data[start:stop]:
        crc = (crc << 8 & 0xFFFF) ^ tables[0, crc >> 8 ^ byte]
    return crc
