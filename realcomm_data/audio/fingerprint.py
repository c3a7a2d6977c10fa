"""What survives a phone call: the pattern of pitch harmonics, frame by frame.

A log spectrum less its local mean along frequency keeps the harmonics and drops the timbre. Less its local
mean along time, it drops the channel. Values are small integers, so similarities are exact on any machine.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import soxr

from .compiled import SAMPLES, compiled
from .decode import RATE

FRAMES_PER_S = 50
PHASES = 2
HOP, WINDOW = 160, 320  # 20 and 40 ms, at 8 kHz
LOW_BIN, BINS = 8, 96  # 200 to 2,600 Hz
NEAR_BINS, NEAR_FRAMES = 2, 7
NORM, SPEECH_STEPS = 127.0, 16
FLOOR = 1.5e-3  # of a loud frame's mean power: what lies below is lost in any call
HANN = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


@dataclass(frozen=True)
class Fingerprint:
    frames: np.ndarray  # int8 (frames, phases, BINS); each of length NORM, or zero
    speech: np.ndarray  # float32 (frames,); 1 for loud frames, near 0 for pauses

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, span: slice) -> Self:
        return type(self)(self.frames[span], self.speech[span])


def fingerprint(samples: np.ndarray, rate: int = RATE, phases: int = 1) -> Fingerprint:
    """From mono int16 samples. Frame `i` is centred on `i / FRAMES_PER_S` seconds.

    Frames half a hop apart hardly match, so one side of a comparison should have two phases: that is, a
    second set of frames between the first.
    """
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    spectrum = np.fft.rfft(_windows(np.ascontiguousarray(samples), HANN, phases), norm="ortho")
    power, loudness = _band_power(spectrum)
    loud = np.sort(loudness)[int(0.9 * len(loudness))] + np.float32(1e-3)
    power += FLOOR * loud
    frames = _contrast(np.log(power, out=power), NEAR_BINS, NEAR_FRAMES * phases)
    return Fingerprint(frames.reshape(-1, phases, BINS), _speech(loudness / loud, phases))


@compiled(f"float32[:, ::1]({SAMPLES}, float32[::1], int64)", fastmath=True)
def _windows(samples: np.ndarray, window: np.ndarray, phases: int) -> np.ndarray:
    count = len(samples) // (2 * HOP) + 1
    halved = np.zeros(count * HOP + WINDOW, np.float32)
    inner = halved[WINDOW // 2 :]
    for at in range((len(samples) - 5) // 2):
        # Enough of a low-pass for halving the rate, since only the lowest third of the band is used.
        ends = np.float32(samples[2 * at]) + np.float32(samples[2 * at + 4])
        sides = np.float32(samples[2 * at + 1]) + np.float32(samples[2 * at + 3])
        inner[at] = ends + np.float32(4) * sides + np.float32(6) * np.float32(samples[2 * at + 2])
    windows = np.empty((count * phases, WINDOW), np.float32)
    for frame in range(count * phases):
        part = halved[frame * HOP // phases :]
        for at in range(WINDOW):
            windows[frame, at] = part[at] * window[at]
    return windows


@compiled(fastmath=True)
def _band_power(spectrum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    power = np.empty((len(spectrum), BINS), np.float32)
    loudness = np.empty(len(spectrum), np.float32)
    for frame in range(len(spectrum)):
        total = np.float32(0)
        for at in range(BINS):
            value = spectrum[frame, LOW_BIN + at]
            power[frame, at] = value.real * value.real + value.imag * value.imag
            total += power[frame, at]
        loudness[frame] = total / BINS
    return power, loudness


@compiled()
def _speech(loudness: np.ndarray, phases: int) -> np.ndarray:
    speech = np.empty(len(loudness) // phases, np.float32)
    for frame in range(len(speech)):
        decibels = 10 * np.log10(loudness[frame * phases] + np.float32(1e-9))
        speech[frame] = np.rint(min(max((decibels + 30) / 24, 0), 1) * SPEECH_STEPS) / SPEECH_STEPS
    return speech


@compiled(fastmath=True)
def _contrast(levels: np.ndarray, near_bins: int, near_frames: int) -> np.ndarray:
    count = len(levels)
    sums = np.zeros((count + 1, BINS), np.float32)
    padded = np.empty(BINS + 2 * near_bins, np.float32)
    row = np.empty(BINS, np.float32)
    for frame in range(count):
        inner = padded[near_bins:]
        for at in range(BINS):
            inner[at] = levels[frame, at]
            row[at] = 0
        for at in range(near_bins):
            padded[at] = inner[near_bins - at]
            inner[BINS + at] = inner[BINS - 2 - at]
        for shift in range(2 * near_bins + 1):
            shifted = padded[shift:]
            for at in range(BINS):
                row[at] += shifted[at]
        share = np.float32(1 / (2 * near_bins + 1))
        for at in range(BINS):
            levels[frame, at] -= row[at] * share
            sums[frame + 1, at] = sums[frame, at] + levels[frame, at]
    frames = np.empty((count, BINS), np.int8)
    for frame in range(count):
        first, last = max(frame - near_frames, 0), min(frame + near_frames + 1, count)
        share, energy = np.float32(1 / (last - first)), np.float32(0)
        for at in range(BINS):
            row[at] = levels[frame, at] - (sums[last, at] - sums[first, at]) * share
            energy += row[at] * row[at]
        scale = np.float32(NORM / np.sqrt(energy)) if energy > 1e-3 else np.float32(0)
        for at in range(BINS):
            frames[frame, at] = np.int32(np.rint(row[at] * scale))
    return frames
