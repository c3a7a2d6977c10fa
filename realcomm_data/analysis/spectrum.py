"""Where a recording's energy lies, in 50 Hz bins and 1 kHz bands."""

import numpy as np
import pandas as pd
import scipy.fft

BIN_HZ = 50
BAND_HZ = 1000
HIGH_FROM_HZ = 4000
FLOOR = 1e-12
FADE_S = 0.01
METHOD = f"whole-clip FFT in {BIN_HZ} Hz bins"


def bin_energies(samples: np.ndarray, rate: int) -> np.ndarray:
    """The clip's energy in each bin. One transform of the whole clip leaks far less between bands than frames do."""
    samples = samples - samples.mean()
    if fade := min(round(FADE_S * rate), len(samples) // 2):
        ramp = np.hanning(2 * fade)
        samples[:fade] *= ramp[:fade]
        samples[-fade:] *= ramp[fade:]
    size = scipy.fft.next_fast_len(max(len(samples), rate), real=True)
    transform = scipy.fft.rfft(samples, size)
    starts = np.ceil(np.arange(0, rate / 2, BIN_HZ) * size / rate).astype(int)
    return np.add.reduceat(np.square(transform.real) + np.square(transform.imag), starts) * (2 / size / rate)


def spectra(energies: np.ndarray) -> pd.DataFrame:
    """Each clip's share of energy in dB, with a column for each bin's centre in Hz."""
    return pd.DataFrame(_share_db(energies, energies), columns=(np.arange(energies.shape[1]) + 0.5) * BIN_HZ)


def bands(energies: np.ndarray) -> pd.DataFrame:
    """Each clip's share of energy in each band and above 4 kHz, and its whole energy, in dB."""
    starts = np.arange(0, energies.shape[1], BAND_HZ // BIN_HZ)
    names = [f"band_{khz}_{khz + 1}khz_db" for khz in range(len(starts))]
    table = pd.DataFrame(_share_db(np.add.reduceat(energies, starts, axis=1), energies), columns=names)
    if (high := energies[:, HIGH_FROM_HZ // BIN_HZ :]).size:
        table["high_band_db"] = _share_db(high.sum(axis=1, keepdims=True), energies)
    return table.assign(energy_db=10 * np.log10(_totals(energies)))


def _share_db(parts: np.ndarray, energies: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(parts / _totals(energies)[:, None], FLOOR))


def _totals(energies: np.ndarray) -> np.ndarray:
    totals = energies.sum(axis=1, dtype=float)
    return np.where(totals > 0, totals, np.nan)
