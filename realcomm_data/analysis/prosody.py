"""Prosodic and spectral features of one utterance. None depends on its gain or on the silence around it."""

from functools import cache

import librosa
import numpy as np

from ..audio.decode import RATE

WINDOW, HOP = 512, 256
PITCH_RATE = 8_000
PITCH_RANGE_HZ = (65, 450)
ACTIVE_WITHIN_DB = 30
VOICED_ABOVE = 0.6
OCTAVE_SLIP = 10  # semitones
MFCCS = 4
TINY = 1e-12

FEATURES = {
    "pitch_median": "Median F0 of voiced frames, in semitones above 27.5 Hz",
    "pitch_std": "Standard deviation of F0, in semitones",
    "pitch_range": "80th less 20th percentile of F0, in semitones",
    "pitch_step": "Median F0 change between neighbouring voiced frames, in semitones",
    "harmonicity": "Mean harmonics-to-noise ratio of voiced frames, in dB",
    "voiced_share": "Share of active frames that are voiced",
    "voiced_runs_per_s": "Voiced stretches a second, a stand-in for speaking rate",
    "voiced_run_s": "Mean length of a voiced stretch, in seconds",
    "pause_share": "Share of frames between the first and last active frame that are not active",
    "level_std": "Standard deviation of the level of active frames, in dB",
    "level_range": "80th less 20th percentile of that level, in dB",
    "level_step": "Mean level change between neighbouring active frames, in dB",
    "alpha_ratio": "Energy from 1 to 5 kHz over that from 50 Hz to 1 kHz, in dB",
    **{
        f"{name}_{statistic}": f"{words} of {meaning}"
        for name, meaning in {
            "centroid": "the spectral centroid, in Hz",
            "bandwidth": "the spectral bandwidth, in Hz",
            "rolloff": "the 85% roll-off frequency, in Hz",
            "flatness": "the spectral flatness, in dB",
            **{f"mfcc{number}": f"MFCC {number}" for number in range(1, MFCCS + 1)},
        }.items()
        for statistic, words in {"mean": "Mean", "std": "Standard deviation"}.items()
    },
}
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)  # In 32 bits, or the transform is done in 64.
_HZ = np.fft.rfftfreq(WINDOW, 1 / RATE)


def prosodic_features(samples: np.ndarray, rate: int) -> dict[str, float]:
    """Every name in FEATURES, in that order. What a clip lacks, such as the pitch of a whisper, is NaN."""
    found: dict[str, float] = {}
    if peak := np.abs(samples, dtype=np.float32).max(initial=0):
        samples = librosa.resample(samples.astype(np.float32) / peak, orig_sr=rate, target_sr=RATE)
        samples = librosa.util.fix_length(samples, size=max(len(samples), WINDOW))
        magnitude = np.abs(librosa.stft(samples, n_fft=WINDOW, hop_length=HOP, window=_HANN))
        level = 10 * np.log10(np.square(magnitude).sum(axis=0) + TINY)
        active = level > level.max() - ACTIVE_WITHIN_DB
        found = _voice(samples, active) | _loudness(level, active) | _timbre(magnitude[:, active])
    return {name: float(found.get(name, np.nan)) for name in FEATURES}


def _voice(samples: np.ndarray, active: np.ndarray) -> dict[str, float]:
    hz, periodicity = (track[: len(active)] for track in _pitch(samples))
    low, high = PITCH_RANGE_HZ
    semitones = 12 * np.log2(hz / 27.5)
    # YIN answers every frame: with an end of its range where it finds no period, and at times an octave off.
    voiced = active & (periodicity > VOICED_ABOVE) & (hz > 1.02 * low) & (hz < 0.98 * high)
    if voiced.any():
        voiced &= np.abs(semitones - np.median(semitones[voiced])) < OCTAVE_SLIP
    runs = np.count_nonzero(np.diff(voiced.astype(int), prepend=0) == 1)
    found = {
        "voiced_share": voiced.sum() / active.sum(),
        "voiced_runs_per_s": runs / (len(np.trim_zeros(active)) * HOP / RATE),
    }
    if not (steady := voiced[1:] & voiced[:-1]).any():
        return found
    harmonic = np.minimum(periodicity[voiced], 0.9999)
    return found | {
        "pitch_median": np.median(semitones[voiced]),
        "pitch_std": semitones[voiced].std(),
        "pitch_range": _range(semitones[voiced]),
        "pitch_step": np.median(np.abs(np.diff(semitones)[steady])),
        "harmonicity": np.mean(10 * np.log10(harmonic / (1 - harmonic))),
        "voiced_run_s": voiced.sum() / runs * HOP / RATE,
    }


def _pitch(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """YIN's F0 for each frame, and the frame's correlation with itself one period later."""
    low, high = PITCH_RANGE_HZ
    size, hop = 384, HOP * PITCH_RATE // RATE
    narrow = np.pad(librosa.resample(samples, orig_sr=RATE, target_sr=PITCH_RATE), size // 2)
    hz = librosa.yin(
        narrow,
        fmin=low,
        fmax=high,
        sr=PITCH_RATE,
        frame_length=size,
        hop_length=hop,
        center=False,
        trough_threshold=0.2,
    )
    stretches, starts = np.lib.stride_tricks.sliding_window_view(narrow, 256), hop * np.arange(len(hz))
    now, later = stretches[starts], stretches[starts + np.rint(PITCH_RATE / hz).astype(int)]
    return hz, np.vecdot(now, later) / np.sqrt(np.vecdot(now, now) * np.vecdot(later, later) + TINY)


def _loudness(level: np.ndarray, active: np.ndarray) -> dict[str, float]:
    steps = np.abs(np.diff(level))[active[1:] & active[:-1]]
    return {
        "pause_share": 1 - np.trim_zeros(active).mean(),
        "level_std": level[active].std(),
        "level_range": _range(level[active]),
        "level_step": steps.mean() if len(steps) else np.nan,
    }


def _timbre(magnitude: np.ndarray) -> dict[str, float]:
    power = np.square(magnitude)
    centroid = librosa.feature.spectral_centroid(S=magnitude, sr=RATE)
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(_mel_filters() @ power), n_mfcc=MFCCS + 1)
    tracks = {
        "centroid": centroid,
        "bandwidth": librosa.feature.spectral_bandwidth(S=magnitude, sr=RATE, centroid=centroid),
        "rolloff": librosa.feature.spectral_rolloff(S=magnitude, sr=RATE),
        "flatness": 10 * np.log10(librosa.feature.spectral_flatness(S=magnitude)),
        **{f"mfcc{number}": cepstra[number] for number in range(1, MFCCS + 1)},
    }
    low, high = (power[(start <= _HZ) & (stop > _HZ)].sum() + TINY for start, stop in [(50, 1000), (1000, 5000)])
    found = {"alpha_ratio": 10 * np.log10(high / low)}
    for name, track in tracks.items():
        found |= {f"{name}_mean": track.mean(), f"{name}_std": track.std()}
    return found


@cache
def _mel_filters() -> np.ndarray:
    return librosa.filters.mel(sr=RATE, n_fft=WINDOW, n_mels=26)


def _range(values: np.ndarray) -> float:
    return float(np.ptp(np.percentile(values, [20, 80])))
