"""A quick decoder for the FLAC that `build` writes (RFC 9639): mono, 16 bits, fixed predictors.

libFLAC takes most of an epoch's time, and holds Python's lock whenever it asks for bytes. This checks every frame's
CRC as libFLAC does, and declines whatever else it meets, which is then libFLAC's to decode or refuse.
Positions count bits.
"""

from typing import Any

import numpy as np

from .bits import CRC, U, compiled, crc16, leading_zeros, load_word

DECLINED = -1
# Loads run past the end of the data by less than this many bytes.
PADDING = 64
# Of the 64 bits that are loaded, up to 7 belong to what came before.
PEEKED = 57
LARGEST_BLOCK = 65_536


def decode_start(file: bytes | memoryview, count: int) -> np.ndarray | None:
    """The first `count` samples as int16, or None for a file that is damaged, shorter or of another kind."""
    samples = np.empty(count, np.int16)
    return samples if _decode(np.frombuffer(b"".join([file, bytes(PADDING)]), np.uint8), samples, CRC) else None


@compiled
def _peek(data: np.ndarray, at: int) -> Any:
    return load_word(data, at >> 3) << U(at & 7)


@compiled
def _unsigned(data: np.ndarray, at: int, bits: int) -> Any:
    return np.int64(_peek(data, at) >> U(1) >> U(63 - bits))


@compiled
def _signed(data: np.ndarray, at: int, bits: int) -> Any:
    return np.int64(_peek(data, at)) >> (64 - bits)


@compiled
def _unfold(folded: Any) -> Any:
    return (folded >> 1) ^ -(folded & 1)


@compiled
def _rice(word: Any, parameter: int) -> Any:
    """The number that `word` starts with, its width, and the rest of the word."""
    zeros = leading_zeros(word)
    width = zeros + parameter + 1
    folded = np.int64(word >> U(-width & 63)) + ((zeros - 1) << parameter)
    return _unfold(folded), width, word << U(width & 63)


@compiled
def _partition(data: np.ndarray, at: int, end: int, parameter: int, out: np.ndarray) -> int:
    done = 0
    while done < len(out):
        if at >= end:
            return DECLINED
        if done + 4 <= len(out):  # Four numbers nearly always fit in one load.
            out[U(done)], first, word = _rice(_peek(data, at), parameter)
            out[U(done + 1)], second, word = _rice(word, parameter)
            out[U(done + 2)], third, word = _rice(word, parameter)
            out[U(done + 3)], fourth, word = _rice(word, parameter)
            width = first + second + third + fourth
            if width <= PEEKED:
                at, done = at + width, done + 4
                continue
        start = at
        while not _unsigned(data, at, PEEKED):
            at += PEEKED
            if at >= end:
                return DECLINED
        at += leading_zeros(_peek(data, at)) + 1
        out[done] = _unfold((at - 1 - start) << parameter | _unsigned(data, at, parameter))
        at, done = at + parameter, done + 1
    return at


@compiled
def _subframe(data: np.ndarray, at: int, end: int, block: np.ndarray, out: np.ndarray) -> int:
    kind, wasted = _unsigned(data, at, 7), 0
    if _unsigned(data, at + 7, 1):
        wasted = leading_zeros(_peek(data, at + 8)) + 1
    at, bits, order = at + 8 + wasted, 16 - wasted, kind - 8
    plain = 1 if kind == 0 else len(block) if kind == 1 else order
    if bits < 1 or not (kind < 2 or 0 <= order <= 4) or plain > len(block) or at + plain * bits > end:
        return DECLINED
    for index in range(plain):
        block[index] = _signed(data, at + index * bits, bits)
    at += plain * bits
    if kind < 2:
        for index in range(len(out)):
            out[index] = block[index * kind] << wasted
        return at

    partitions = 1 << _unsigned(data, at + 2, 4)
    size = len(block) // partitions
    if _unsigned(data, at, 2) or size * partitions != len(block) or size < order:
        return DECLINED
    at += 6
    for number in range(partitions):
        parameter = _unsigned(data, at, 4)
        if parameter == 15:
            return DECLINED
        at = _partition(data, at + 4, end, parameter, block[max(order, number * size) : (number + 1) * size])
        if not 0 <= at < end:
            return DECLINED
    _integrate(block, order, wasted, out)
    return at


@compiled
def _integrate(block: np.ndarray, order: int, wasted: int, out: np.ndarray) -> None:
    """The residual of a fixed predictor is the signal's difference of that order, so running sums undo it."""
    value = slope = bend = jerk = 0
    for index in range(min(order, len(out))):
        step = block[index] - value
        value, slope, bend, jerk = block[index], step, step - slope, step - slope - bend
        out[index] = value << wasted
    for index in range(U(order), U(len(out))):
        residual = block[index]
        jerk = jerk + residual if order == 4 else residual
        bend = bend + jerk if order >= 3 else residual
        slope = slope + bend if order >= 2 else residual
        value = value + slope if order >= 1 else residual
        out[index] = value << wasted


@compiled
def _decode(data: np.ndarray, samples: np.ndarray, tables: np.ndarray) -> bool:
    end, at, last = 8 * (len(data) - PADDING), 32, 0
    if _unsigned(data, 0, 32) != 0x664C6143:  # fLaC
        return False
    while not last and at < end:
        last, at = _unsigned(data, at, 1), at + 32 + 8 * _unsigned(data, at + 8, 24)
    block, done = np.empty(LARGEST_BLOCK, np.int32), 0
    while done < len(samples):
        # The sync code of a fixed block size; then, after size and rate, one channel of 16 bits.
        if at >= end or _unsigned(data, at, 16) != 0xFFF8 or _unsigned(data, at + 24, 8) != 0x08:
            return False
        start, size_code, rate_code = at, _unsigned(data, at + 16, 4), _unsigned(data, at + 20, 4)
        at += 32 + 8 * min(max(leading_zeros(~_peek(data, at + 32)), 1), 7)
        if not size_code:
            return False
        if size_code in (6, 7):
            size, at = _unsigned(data, at, 8 * (size_code - 5)) + 1, at + 8 * (size_code - 5)
        else:
            size = 192 if size_code == 1 else 144 << size_code if size_code < 6 else 1 << size_code
        at += 8 + (8 if rate_code == 12 else 16 if rate_code > 12 else 0)
        at = _subframe(data, at, end, block[:size], samples[done : done + size])
        stop = (at + 7) // 8 + 2
        if at == DECLINED or 8 * stop > end or crc16(data, start // 8, stop, tables):
            return False
        at, done = 8 * stop, done + size
    return True
