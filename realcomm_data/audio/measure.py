"""Cheap measurements of one clip: the ones that a detector could cheat on."""

import math

import numpy as np
import xxhash

from .compiled import SAMPLES, compiled

SILENCE_DB = 30
BANDWIDTH_DB = 50
SPECTRUM_FRAMES, SPECTRUM_SIZE = 16, 256
TAPER = np.blackman(SPECTRUM_SIZE).astype(np.float32)


def samples_digest(samples: np.ndarray) -> str:
    """A release's `audio_digest`, for mono int16 samples."""
    return xxhash.xxh3_128_hexdigest(samples.data)


@compiled(f"boolean({SAMPLES})")
def is_silent(samples: np.ndarray) -> bool:
    """Nothing but a constant, or dither in the last bit."""
    low = high = samples[0]
    for sample in samples:
        low, high = min(low, sample), max(high, sample)
        if high - low > 2:
            return False
    return True


def measure(samples: np.ndarray, rate: int) -> dict[str, float | str]:
    """The release's measurement columns for mono int16 samples that are not silent."""
    energy, clipped, start, stop, frames = _scan(samples, rate // 100, TAPER)
    return {
        "duration_s": len(samples) / rate,
        "level_dbfs": round(10 * math.log10(energy / len(samples) / 32768**2), 2),
        "leading_silence_s": round(start / rate, 3),
        "trailing_silence_s": round(max(len(samples) - stop, 0) / rate, 3),
        "bandwidth_hz": _top_bin(np.fft.rfft(frames, norm="ortho")) * rate / SPECTRUM_SIZE,
        "clipped_share": round(clipped / len(samples), 6),
        "audio_digest": samples_digest(samples),
    }


@compiled(f"({SAMPLES}, int64, float32[::1])")
def _scan(samples: np.ndarray, block: int, taper: np.ndarray) -> tuple[int, np.int64, int, int, np.ndarray]:
    """The energy, the number of clipped samples, where the sound starts and stops, and some frames of it."""
    energy, clipped = np.empty((len(samples) + block - 1) // block, np.int64), np.int64(0)
    for index in range(len(energy)):
        part, total = samples[index * block : (index + 1) * block], np.int64(0)
        for at in range(len(part)):
            total += np.uint32(np.int32(part[at]) * np.int32(part[at]))
        energy[index] = total
        for at in range(len(part) if total >= 32767**2 else 0):
            clipped += abs(np.int32(part[at])) >= 32767
    sounding = np.flatnonzero(energy >= energy.max() / 10 ** (SILENCE_DB / 10)) * block
    starts = sounding[:: -(-len(sounding) // SPECTRUM_FRAMES)]
    frames = np.empty((len(starts), SPECTRUM_SIZE), np.float32)
    for frame, start in enumerate(starts):
        for at in range(SPECTRUM_SIZE):
            frames[frame, at] = samples[np.uint64(min(start + at, len(samples) - 1))] * taper[at]
    return energy.sum(), clipped, sounding[0], sounding[-1] + block, frames


@compiled()
def _top_bin(spectra: np.ndarray) -> int:
    power = np.zeros(spectra.shape[1])
    for spectrum in spectra:
        for at, value in enumerate(spectrum):
            power[at] += value.real**2 + value.imag**2
    return np.flatnonzero(power >= power.max() / 10 ** (BANDWIDTH_DB / 10))[-1]
