"""The capturing device. Thresholds follow the clip's own level, so quiet clips fare like loud ones."""

import numpy as np
import scipy.fft
from pywebrtc_audio import GainController, NoiseSuppressor

from .dsp import TINY, amplitude, as_loud_as, at_rate, convolve, envelope_db, next_rate, peak, white_noise, with_gains
from .environment import add

FILTER_S = 0.032
WEBRTC_RATES = (16_000, 32_000, 48_000)
# In samples at each rate: the suppressor's overlapping frames, and above 16 kHz its band-splitting filters.
SUPPRESSOR_DELAY = {16_000: 96, 32_000: 196, 48_000: 335}


def response(
    samples: np.ndarray, rate: int, *, low_hz: float, high_hz: float, ripple_db: float, seed: int
) -> np.ndarray:
    """A small transducer: a minimum-phase band-pass with resonances."""
    hz = _filter_frequencies(rate)
    band_db = -10 * np.log10((1 + (low_hz / hz) ** 4) * (1 + (hz / high_hz) ** 8))
    gains_db = np.maximum(band_db, -40) + _wavy_curve(hz, ripple_db, 12, seed)
    cepstrum = scipy.fft.irfft(gains_db * (np.log(10) / 20))
    half = len(cepstrum) // 2
    cepstrum[1:half] *= 2
    cepstrum[half + 1 :] = 0
    return convolve(samples, scipy.fft.irfft(np.exp(scipy.fft.rfft(cepstrum))))


def equaliser(samples: np.ndarray, rate: int, *, depth_db: float, seed: int) -> np.ndarray:
    gains = amplitude(_wavy_curve(_filter_frequencies(rate), depth_db, 4, seed))
    return convolve(samples, scipy.fft.fftshift(scipy.fft.irfft(gains)))


def capture_noise(samples: np.ndarray, rate: int, *, snr_db: float, seed: int) -> np.ndarray:
    return add(samples, white_noise(np.random.default_rng(seed), len(samples)), snr_db)


def suppression(samples: np.ndarray, rate: int, *, level: int) -> np.ndarray:
    inner = next_rate(rate, WEBRTC_RATES)
    return at_rate(samples, rate, inner, NoiseSuppressor(inner, level=int(level)).process, SUPPRESSOR_DELAY[inner])


def gate(samples: np.ndarray, rate: int, *, threshold_db: float, depth_db: float) -> np.ndarray:
    # Fully closed 6 dB below the threshold.
    closed = np.clip((threshold_db - envelope_db(samples, rate, release_db_per_s=400)) / 6, 0, 1)
    return with_gains(samples, rate, -depth_db * closed)


def level(samples: np.ndarray, rate: int, *, gain_db: float) -> np.ndarray:
    return samples * 10 ** (gain_db / 20)


def gain_control(samples: np.ndarray, rate: int, *, max_gain_db: float) -> np.ndarray:
    inner = next_rate(rate, WEBRTC_RATES)
    return at_rate(samples, rate, inner, GainController(inner, max_gain_db=max_gain_db).process)


def nonlinearity(samples: np.ndarray, rate: int, *, drive: float) -> np.ndarray:
    return as_loud_as(np.tanh(samples * (drive / max(peak(samples), TINY))), samples)


def compression(samples: np.ndarray, rate: int, *, threshold_db: float, ratio: float) -> np.ndarray:
    excess = np.maximum(envelope_db(samples, rate, release_db_per_s=100) - threshold_db, 0)
    return as_loud_as(with_gains(samples, rate, excess * (1 / ratio - 1)), samples)


def quantisation(samples: np.ndarray, rate: int, *, bits: int) -> np.ndarray:
    step = max(peak(samples), TINY) / (2 ** (bits - 1) - 1)
    return np.rint(samples / step) * step


def _filter_frequencies(rate: int) -> np.ndarray:
    bins = scipy.fft.next_fast_len(round(FILTER_S * rate / 2), real=True)
    return np.linspace(1, rate / 2, bins + 1)


def _wavy_curve(hz: np.ndarray, depth_db: float, waves: int, seed: int) -> np.ndarray:
    """A random sum of cosines along a mel-like axis, reaching `depth_db` at its furthest."""
    position = np.log1p(hz / 700) / np.log1p(8000 / 700)
    weights = np.random.default_rng(seed).standard_normal(waves)
    curve = weights @ np.cos(np.pi * np.outer(np.arange(1, waves + 1), position))
    return curve * (depth_db / peak(curve))
