"""The matcher's inner loops: frames' similarities, and the best monotonic path through them.

A jitter buffer stalls and then catches up, so the path may slip a frame, or jump, each at a price.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from .fingerprint import BINS, NORM, PHASES, SPEECH_STEPS

# In units of one frame that matches perfectly.
SLIP, JUMP = 0.45, 3.0
PAIRS, LANES = BINS // 2, 32
SOURCE, RECORDING = (types.Array(types.int8, dimensions, "C", readonly=True) for dimensions in (3, 2))


@intrinsic
def _similarities(context: Any, played: Any, heard: Any, first: Any, out: Any) -> Any:
    """A source frame's product with each of LANES recording frames from `first` on, in its better phase.

    Each int16 holds two int8 bins. Written as vectors, their two products and the sum become one instruction,
    which numba does not find in a loop.
    """

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        played, heard, out = (context.make_array(signature.args[n])(context, code, arguments[n]) for n in (0, 1, 3))
        pairs, sums = (ir.VectorType(ir.IntType(bits), LANES) for bits in (16, 32))
        bins, products = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (8, 32))
        index, stride = ir.IntType(64), code.extract_value(heard.shape, 1)
        totals = [sums(None), sums(None)]
        for pair in range(PAIRS):
            address = code.gep(heard.data, [code.add(arguments[2], code.mul(stride, index(pair)))])
            frames = code.sext(code.load(code.bitcast(address, bins.as_pointer()), align=2), products)
            for phase in range(PHASES):
                own = code.load(code.gep(played.data, [index(phase * PAIRS + pair)]))
                own = code.shuffle_vector(code.insert_element(pairs(None), own, index(0)), pairs(None), sums(None))
                both = code.mul(frames, code.sext(code.bitcast(own, bins), products))
                even, odd = (code.shuffle_vector(both, both, sums([*range(n, 2 * LANES, 2)])) for n in (0, 1))
                totals[phase] = code.add(totals[phase], code.add(even, odd))
        better = code.select(code.icmp_signed(">", *totals), *totals)
        code.store(better, code.bitcast(out.data, sums.as_pointer()), align=4)

    return types.void(played, heard, types.int64, out), generate


@njit((SOURCE, RECORDING, types.float32[::1], types.intp, types.intp), cache=True)
def best_path(
    source: np.ndarray, recording: np.ndarray, speech: np.ndarray, least_lag: int, most_lag: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The score, and for each source frame its column in the recording and its similarity there."""
    rows, width = len(source), len(recording)
    played, by_frame = source.view(np.int16), recording.view(np.int16)
    heard = np.zeros((PAIRS, width + LANES), np.int16)
    for k in range(PAIRS):
        for j in range(width):
            heard[k, j] = by_frame[j, k]
    # Whole numbers, in which 32 bits hold a perfect match of 160 s.
    perfect = SPEECH_STEPS * NORM**2
    slip, jump = np.int32(SLIP * perfect), np.int32(JUMP * perfect)
    # totals[i + 1, j + 2] is the best path that ends with source frame i on recording frame j. Outside the lags it
    # counts as zero, which lets a path start anywhere in the recording, or late in the source.
    totals = np.empty((rows + 1, width + 3), np.int32)
    totals[0] = 0
    column_best, reach = np.zeros(width + 2, np.int32), np.empty(width, np.int32)
    similarity = np.empty(width + LANES, np.int32)
    for i in range(rows):
        first = min(max(i + least_lag, 0), width)
        count = max(min(i + most_lag, width) - first, 0)
        for j in range(0, count if speech[i] else 0, LANES):
            _similarities(played[i], heard, first + j, similarity[j:])

        above, here, weight = totals[i, first:], totals[i + 1, first + 2 :], np.int32(speech[i] * SPEECH_STEPS)
        totals[i + 1, first] = totals[i + 1, first + 1] = here[count] = 0
        earlier = np.int32(0)
        for j in range(count):
            earlier = max(earlier, above[j])
            reach[j] = earlier
        diagonal, straight, skipped = above[1:], above[2:], column_best[first + 1 :]
        for j in range(count):
            skipped[j] = max(skipped[j], diagonal[j])
            slipped, jumped = np.int32(max(above[j], straight[j]) - slip), np.int32(max(reach[j], skipped[j]) - jump)
            here[j] = max(diagonal[j], slipped, jumped) + weight * similarity[j]

    def total_at(i: int, j: int) -> Any:
        return totals[i + 1, j + 2] if min(i, j) >= 0 and least_lag <= j - i < most_lag else 0

    i, j = rows - 1, 0
    for k in range(width):
        j = k if total_at(i, k) > total_at(i, j) else j
    for k in range(rows):
        if total_at(k, width - 1) > total_at(i, j):
            i, j = k, width - 1
    score = total_at(i, j) / perfect / max(speech.sum(), 1)
    columns, along = np.full(rows, -1, np.int32), np.zeros(rows, np.float32)
    while i >= 0 and j >= 0:
        x = y = 0
        for k in range(BINS):
            x, y = x + source[i, 0, k] * recording[j, k], y + source[i, -1, k] * recording[j, k]
        columns[i], along[i] = j, max(x, y) / NORM**2
        best, next_i, next_j = total_at(i - 1, j - 1), i - 1, j - 1
        for k in (j, j - 2):
            if total_at(i - 1, k) - slip > best:
                best, next_j = total_at(i - 1, k) - slip, k
        if total_at(i, j) - speech[i] * SPEECH_STEPS * max(x, y) > best:
            for k in range(j - 1):
                if total_at(i - 1, k) - jump > best:
                    best, next_j = total_at(i - 1, k) - jump, k
            for k in range(i - 1):
                if total_at(k, j - 1) - jump > best:
                    best, next_i, next_j = total_at(k, j - 1) - jump, k, j - 1
        i, j = next_i, next_j
    return score, columns, along
