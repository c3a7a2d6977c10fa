"""The acoustic environment: reverberation and background noise."""

import numpy as np
import scipy.fft

from .dsp import FRAME_S, as_loud_as, convolve, white_noise, with_gains

FIRST_REFLECTION_S = 0.003
FLUTTER_STEP_S = 0.25
# Colour stops here. Otherwise brown noise would spend its power below hearing, and the SNR would mean little.
LOWEST_COLOURED_HZ = 100


def reverb(samples: np.ndarray, rate: int, *, rt60_s: float, direct_db: float, seed: int) -> np.ndarray:
    """Polack's model of a room: the direct sound, then noise that decays exponentially."""
    length = round(rt60_s * rate)
    decay = np.exp(np.arange(length, dtype=np.float32) * np.float32(-np.log(1000) / length))
    response = white_noise(np.random.default_rng(seed), length) * decay
    response[: round(FIRST_REFLECTION_S * rate)] = 0
    response *= 10 ** (-direct_db / 20) / float(np.linalg.norm(response))
    response[0] = 1
    return convolve(samples, response, delay=0)


def noise(
    samples: np.ndarray, rate: int, *, snr_db: float, slope_db_per_octave: float, flutter_db: float, seed: int
) -> np.ndarray:
    """Coloured noise whose level wanders."""
    rng = np.random.default_rng(seed)
    size = scipy.fft.next_fast_len(max(len(samples), 64), real=True)
    hz = np.arange(size // 2 + 1, dtype=np.float32) * (rate / size)
    # Uniform coefficients are quicker to draw than normal ones, and their sum is Gaussian all the same.
    spectrum = (rng.random(2 * len(hz), np.float32) - 0.5).view(np.complex64)
    spectrum *= np.maximum(hz / LOWEST_COLOURED_HZ, 1) ** (slope_db_per_octave / 6.0206)
    steps = np.arange(len(samples) // round(FRAME_S * rate) + 1) * (FRAME_S / FLUTTER_STEP_S)
    levels = rng.uniform(-flutter_db, flutter_db, int(steps[-1]) + 2)
    coloured = scipy.fft.irfft(spectrum, size)[: len(samples)]
    return add(samples, with_gains(coloured, rate, np.interp(steps, np.arange(len(levels)), levels)), snr_db)


def recorded_response(samples: np.ndarray, rate: int, *, sound: np.ndarray) -> np.ndarray:
    return convolve(samples, sound)


def recorded_noise(samples: np.ndarray, rate: int, *, sound: np.ndarray, snr_db: float, seed: int) -> np.ndarray:
    """A random stretch of a recording, looped if it is short."""

    def stretch(start: int) -> np.ndarray:
        return sound.take(np.arange(start, start + len(samples)), mode="wrap")

    spare = len(sound) - len(samples)
    chosen = stretch(int(np.random.default_rng(seed).integers(spare if spare > 0 else len(sound))))
    return add(samples, chosen if chosen.any() else stretch(int(np.abs(sound).argmax())), snr_db)


def add(samples: np.ndarray, background: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + as_loud_as(background, samples, -snr_db)
