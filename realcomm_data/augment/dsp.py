"""What the operations are made of. Samples are float32 mono, and no function changes its input."""

from collections.abc import Callable

import numpy as np
import scipy.fft
import soxr

TINY = 1e-10
FRAME_S = 0.01


def rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.dot(samples, samples) / len(samples)))


def peak(samples: np.ndarray) -> float:
    return float(max(samples.max(), -samples.min()))


def amplitude(decibels: np.ndarray) -> np.ndarray:
    return np.exp(decibels.astype(np.float32) * np.float32(np.log(10) / 20))


def as_loud_as(samples: np.ndarray, reference: np.ndarray, gain_db: float = 0) -> np.ndarray:
    return samples * (rms(reference) * 10 ** (gain_db / 20) / max(rms(samples), TINY))


def fit(samples: np.ndarray, length: int) -> np.ndarray:
    """Cut, or padded with zeros."""
    missing = length - len(samples)
    return np.concatenate([samples, np.zeros(missing, samples.dtype)]) if missing > 0 else samples[:length]


def convolve(samples: np.ndarray, response: np.ndarray, delay: int | None = None) -> np.ndarray:
    """Filter by overlap-add, keeping length and loudness. The delay to remove is by default the strongest tap's."""
    taps, delay = len(response), int(np.abs(response).argmax()) if delay is None else delay
    size = scipy.fft.next_fast_len(max(min(4 * taps, len(samples) + taps), 2 * taps, 2048), real=True)
    hop = size - taps
    blocks = -(-len(samples) // hop)
    # One transform for the blocks and the response: rows are transformed four at a time.
    rows = np.zeros((blocks + 1, size), np.float32)
    rows[:-1, :hop] = fit(samples, blocks * hop).reshape(blocks, hop)
    rows[-1, :taps] = response
    spectra = scipy.fft.rfft(rows)
    spectra[:-1] *= spectra[-1]
    spectra[-1] = 0
    rows = scipy.fft.irfft(spectra, size, overwrite_x=True)
    rows[1:, :taps] += rows[:-1, hop:]
    return as_loud_as(rows[:, :hop].ravel()[delay : delay + len(samples)], samples)


def at_rate(
    samples: np.ndarray, rate: int, inner_rate: int, process: Callable[[np.ndarray], np.ndarray], delay: int = 0
) -> np.ndarray:
    """Run a processor that needs its own rate and samples within full scale, and take out its delay."""
    inner = resample(samples, rate, inner_rate)
    # Whole 20 ms frames, and at least one more than the delay needs, so that the end comes out too.
    frame = inner_rate // 50
    inner = fit(inner, ((len(inner) + delay) // frame + 2) * frame)
    scale = max(peak(inner), 1.0)
    return fit(resample(process(inner / scale)[delay:], inner_rate, rate), len(samples)) * scale


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def next_rate(rate: int, supported: tuple[int, ...]) -> int:
    """The lowest supported rate that loses nothing, or else the highest."""
    return next((candidate for candidate in supported if candidate >= rate), supported[-1])


def envelope_db(samples: np.ndarray, rate: int, release_db_per_s: float) -> np.ndarray:
    """Each frame's level relative to the loudest. It rises at once and falls no faster than the release."""
    hop = round(FRAME_S * rate)
    frames = fit(samples, -(-len(samples) // hop) * hop).reshape(-1, hop)
    level = 10 * np.log10(np.einsum("ij,ij->i", frames, frames) + TINY**2)
    fall = np.arange(len(level)) * (release_db_per_s * FRAME_S)
    return np.maximum.accumulate(level + fall) - fall - level.max()


def with_gains(samples: np.ndarray, rate: int, gains_db: np.ndarray) -> np.ndarray:
    """Apply a gain for each frame, gliding so as to reach it by the time that frame starts."""
    hop = round(FRAME_S * rate)
    gains = amplitude(gains_db)[:, None]
    ramps = gains + np.diff(gains, axis=0, append=gains[-1:]) * (np.arange(hop, dtype=np.float32) / hop)
    return samples * ramps.ravel()[: len(samples)]


def white_noise(rng: np.random.Generator, length: int) -> np.ndarray:
    return rng.standard_normal(length, np.float32)
