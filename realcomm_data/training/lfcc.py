"""Linear-frequency cepstral coefficients with the settings of the ASVspoof 2019 baseline."""

import numpy as np
import scipy.fft

WINDOW, HOP, FFT_SIZE, FILTERS = 320, 160, 512, 20  # 20 ms every 10 ms, at 16 kHz
# About the power of 16-bit rounding noise in one filter, so that digital silence is no outlier.
POWER_FLOOR = 1e-7

_TAPER = np.hamming(WINDOW).astype(np.float32)
_EDGES = np.linspace(0, FFT_SIZE // 2, FILTERS + 2)
_BANK = np.maximum(1 - np.abs(np.arange(FFT_SIZE // 2 + 1)[:, None] - _EDGES[1:-1]) / _EDGES[1], 0).astype(np.float32)
_PARTS_BANK = _BANK.repeat(2, axis=0)
_DCT = scipy.fft.dct(np.eye(FILTERS, dtype=np.float32), norm="ortho")


def lfcc(samples: np.ndarray) -> np.ndarray:
    """A row for each 10 ms: 20 coefficients, their deltas and their double deltas."""
    if len(samples) < WINDOW:
        samples = np.pad(samples, (0, WINDOW - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(np.asarray(samples, np.float32), WINDOW)[::HOP]
    padded = np.zeros((len(frames), FFT_SIZE), np.float32)
    np.multiply(frames, _TAPER, out=padded[:, :WINDOW])
    parts = scipy.fft.rfft(padded).view(np.float32)  # real and imaginary, side by side
    static = np.log10(np.square(parts, out=parts) @ _PARTS_BANK + POWER_FLOOR) @ _DCT
    delta = _delta(static)
    return np.hstack([static, delta, _delta(delta)])


def _delta(frames: np.ndarray) -> np.ndarray:
    padded = np.concatenate([frames[:1], frames, frames[-1:]])
    return (padded[2:] - padded[:-2]) / 2
