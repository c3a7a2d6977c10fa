"""Cheap measurements of one clip: the ones that a detector could cheat on."""

import numpy as np
import xxhash

from .compiled import SAMPLES, compiled

SILENCE_DB = 30
BANDWIDTH_DB = 50
SPECTRUM_FRAMES, SPECTRUM_SIZE = 16, 256
TAPER = np.blackman(SPECTRUM_SIZE).astype(np.float32)


def is_silent(samples: np.ndarray) -> bool:
    """Nothing but a constant, or dither in the last bit."""
    return int(samples.max()) - int(samples.min()) <= 2


def measure(samples: np.ndarray, rate: int) -> dict[str, float | str]:
    """The release's measurement columns for mono int16 samples."""
    block = rate // 100
    energy, clipped = _block_energy(samples, block)
    sounding = np.flatnonzero(energy >= energy.max() / 10 ** (SILENCE_DB / 10))
    starts = sounding[:: -(-len(sounding) // SPECTRUM_FRAMES)] * block
    frames = samples.take(starts[:, None] + np.arange(SPECTRUM_SIZE), mode="clip") * TAPER
    spectrum = np.square(np.abs(np.fft.rfft(frames))).sum(axis=0)
    top = np.flatnonzero(spectrum >= spectrum.max() / 10 ** (BANDWIDTH_DB / 10))[-1]
    return {
        "duration_s": len(samples) / rate,
        "level_dbfs": round(float(10 * np.log10(energy.sum() / len(samples) / 32768**2)), 2),
        "leading_silence_s": round(int(sounding[0]) * block / rate, 3),
        "trailing_silence_s": round(max(len(samples) - int(sounding[-1] + 1) * block, 0) / rate, 3),
        "bandwidth_hz": int(top) * rate / SPECTRUM_SIZE,
        "clipped_share": round(clipped / len(samples), 6),
        "audio_digest": xxhash.xxh3_128_hexdigest(samples),  # type: ignore[arg-type]
    }


@compiled(f"Tuple((int64[::1], int64))({SAMPLES}, int64)")
def _block_energy(samples: np.ndarray, block: int) -> tuple[np.ndarray, int]:
    energy, clipped = np.zeros((len(samples) + block - 1) // block, np.int64), 0
    for index in range(len(energy)):
        part, total = samples[index * block : (index + 1) * block], 0
        for at in range(len(part)):
            square = np.int64(part[at]) * part[at]
            total += square
            clipped += square >= 32767**2
        energy[index] = total
    return energy, clipped
