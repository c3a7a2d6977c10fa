"""A quick FLAC encoder (RFC 9639): mono, 16 bits, fixed predictors and Rice codes.

libFLAC's lowest level does the same and takes half of a build's time, partly for an MD5 that cannot be turned off
through libsndfile. The format lets that field be zero; frames have their CRCs, and shards their SHA-256.
Positions count bits.
"""

import struct

import numpy as np

from .bits import CRC, U, compiled, crc16, leading_zeros, store_word

BLOCK, PARTITION_BITS = 4096, 4
ORDERS = 5
RATE_CODES = {8000: 4, 16_000: 5, 22_050: 6, 24_000: 7, 32_000: 8, 44_100: 9, 48_000: 10}


def encode_flac(samples: np.ndarray, rate: int) -> bytes:
    """From mono int16 samples."""
    out = np.empty(2 * len(samples) + 32 * (len(samples) // BLOCK + 2), np.uint8)
    pcm = np.ascontiguousarray(samples).view()
    pcm.flags.writeable = False  # One compiled version serves every caller.
    size = _frames(pcm, RATE_CODES.get(rate, 0), out, CRC)
    stream_info = struct.pack(">HH6xQ16x", BLOCK, BLOCK, rate << 44 | 15 << 36 | len(samples))
    return b"".join([b"fLaC\x80\0\0\x22", stream_info, out[:size].data])


@compiled
def _put(out: np.ndarray, at: int, pending: np.uint64, value: int, bits: int) -> tuple[int, np.uint64]:
    """Append 1 to 56 bits. `pending` ends with the bits of the unfinished byte."""
    pending = pending << U(bits) | U(value)
    store_word(out, at >> 3, pending << U(64 - (at & 7) - bits))
    return at + bits, pending


@compiled
def _frames(samples: np.ndarray, rate_code: int, out: np.ndarray, tables: np.ndarray) -> int:
    differences, folded = np.zeros((ORDERS, BLOCK), np.int32), np.empty(BLOCK, np.uint32)
    at, pending = 0, U(0)
    for number in range((len(samples) + BLOCK - 1) // BLOCK):
        block, start = samples[number * BLOCK : (number + 1) * BLOCK], at >> 3
        at, pending = _put(out, at, pending, 0xFFF87008 | rate_code << 8, 32)
        more = 0 if number < 128 else (62 - leading_zeros(U(number))) // 5  # The number is coded as UTF-8 would.
        at, pending = _put(out, at, pending, (0xFF80 >> more & 0xFF if more else 0) | number >> 6 * more, 8)
        for place in range(more - 1, -1, -1):
            at, pending = _put(out, at, pending, 0x80 | number >> 6 * place & 0x3F, 8)
        at, pending = _put(out, at, pending, len(block) - 1, 16)
        crc = 0
        for byte in out[start : at >> 3]:
            crc ^= byte
            for _ in range(8):
                crc = (crc << 1 ^ (crc >> 7) * 7) & 0xFF
        at, pending = _put(out, at, pending, crc, 8)
        at, pending = _subframe(block, differences, folded, out, at, pending)
        at, pending = _put(out, at, pending, 0, 16 + -at % 8)
        at, pending = _put(out, at - 16, U(0), crc16(out, start, (at >> 3) - 2, tables), 16)
    return at >> 3


@compiled
def _predict(block: np.ndarray, differences: np.ndarray, folded: np.ndarray) -> int:
    """Choose the order of difference that is smallest, and fold its signs into `folded`."""
    count, best, least = len(block), 0, 1 << 62
    for index in range(count):
        differences[0, index] = block[index]
    for order in range(1, min(ORDERS, count)):
        earlier, later, result = (
            differences[order - 1, order - 1 :],
            differences[order - 1, order:],
            differences[order, order:],
        )
        total = np.uint32(0)
        for index in range(count - order):
            result[index] = later[index] - earlier[index]
            total = np.uint32(total + np.uint32(abs(result[index])))
        if total >= least:
            break
        best, least = order, int(total)
    residual = differences[best]
    for index in range(count):
        folded[index] = np.int32(residual[index] << 1) ^ np.int32(residual[index] >> 31)
    return best


@compiled
def _subframe(
    block: np.ndarray, differences: np.ndarray, folded: np.ndarray, out: np.ndarray, at: int, pending: np.uint64
) -> tuple[int, np.uint64]:
    order = _predict(block, differences, folded)
    partition_bits = PARTITION_BITS if len(block) == BLOCK else 0
    size, parameters, most_bits = len(block) >> partition_bits, np.empty(1 << partition_bits, np.int64), 16 * order + 6
    for number in range(len(parameters)):
        part, total = folded[max(order, number * size) : (number + 1) * size], 0
        for index in range(len(part)):
            total += part[index]
        parameters[number] = min(63 - leading_zeros(U(total // len(part) | 1)), 14)
        most_bits += 4 + len(part) * (parameters[number] + 1) + (total >> parameters[number])

    verbatim = most_bits >= 16 * len(block)
    at, pending = _put(out, at, pending, 2 if verbatim else (8 + order) << 1, 8)
    for sample in block if verbatim else block[:order]:
        at, pending = _put(out, at, pending, sample & 0xFFFF, 16)
    if not verbatim:
        at, pending = _put(out, at, pending, partition_bits, 6)
        fours = np.empty((2, size // 4), np.int64)
        for number, parameter in enumerate(parameters):
            at, pending = _put(out, at, pending, parameter, 4)
            part = folded[max(order, number * size) : (number + 1) * size]
            at, pending = _rice(part, parameter, fours, out, at, pending)
    return at, pending


@compiled
def _rice(
    values: np.ndarray, parameter: int, fours: np.ndarray, out: np.ndarray, at: int, pending: np.uint64
) -> tuple[int, np.uint64]:
    """Four numbers nearly always fit in one store. Joining them in a loop of its own lets that be vectorised."""
    stop, words, widths = 1 << parameter, fours[0], fours[1]
    for four in range(len(values) // 4):
        word = bits = np.int64(0)
        for place in range(4):
            value = np.int64(values[4 * four + place])
            width = (value >> parameter) + parameter + 1
            word, bits = word << (width & 63) | stop | value & (stop - 1), bits + width
        words[four], widths[four] = word, bits
    for four in range((len(values) + 3) // 4):
        if four < len(values) // 4 and widths[four] <= 56:
            at, pending = _put(out, at, pending, words[four], widths[four])
            continue
        for place in range(4 * four, min(4 * four + 4, len(values))):
            zeros = np.int64(values[place]) >> parameter
            while zeros > 32:
                at, pending = _put(out, at, pending, 0, 32)
                zeros -= 32
            at, pending = _put(out, at, pending, stop | np.int64(values[place]) & (stop - 1), zeros + parameter + 1)
    return at, pending
