"""Stand-in voices: vowel-like babble from a harmonic source and moving formants. None of it is speech."""

import numpy as np

from ..audio.decode import RATE
from ..randomness import generator

# The first three formants, in Hz, of vowels like those in "father", "bed", "see", "law", "boot" and "bird".
VOWELS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [300, 2200, 3000], [570, 840, 2410], [320, 900, 2240], [490, 1350, 1700]]
)
FORMANT_WIDTHS_HZ = np.array([110, 150, 220])
FORMANT_GAINS = np.array([1.0, 0.7, 0.4])
EDGE_S = 0.12
STEP = 80  # Samples for which a harmonic keeps its strength.


def speak(name: str, seconds: float = 2.0, breath: float = 0.02, brightness: float = 1.0) -> np.ndarray:
    """The same float32 utterance for the same name. `breath` adds noise and `brightness` scales the top octave."""
    rng = generator("stand-in voice", name)
    length = round(seconds * RATE)
    time = np.arange(-(-length // STEP) * STEP) / RATE
    syllables = max(round(4.5 * seconds), 1)
    bounds = np.cumsum([0, *rng.uniform(0.6, 1.4, syllables)])
    # Runs from 0 to the number of syllables, at an uneven pace.
    syllable = np.interp(time, EDGE_S + bounds / bounds[-1] * (seconds - 2 * EDGE_S), np.arange(syllables + 1))

    def glide(targets: np.ndarray, position: np.ndarray) -> np.ndarray:
        return np.interp(position, np.linspace(0, syllables, len(targets)), targets)

    pitch = rng.uniform(105, 220) * 2 ** glide(rng.uniform(-0.3, 0.3, round(1.5 * syllables) + 1), syllable)
    targets = VOWELS[rng.integers(len(VOWELS), size=syllables + 1)] * rng.uniform(0.95, 1.2)
    formants = np.stack([glide(track, syllable[::STEP]) for track in targets.T], axis=1)
    phase = (2 * np.pi * (np.cumsum(pitch) / RATE % 1)).astype(np.float32).reshape(-1, STEP)
    voiced = np.zeros_like(phase)
    for harmonic in range(1, int(RATE / 2 / pitch.min())):
        hz = harmonic * pitch[::STEP]
        resonance = (1 / (1 + ((hz[:, None] - formants) / FORMANT_WIDTHS_HZ) ** 2)) @ FORMANT_GAINS + 0.04
        strength = (
            resonance / np.sqrt(1 + hz / 600) * np.interp(hz, [2600, 3600, 7000, 7800], [1, brightness, brightness, 0])
        )
        voiced += strength[:, None].astype(np.float32) * np.sin(harmonic * phase)
    opening = np.abs(np.sin(np.pi * syllable)) ** 0.7 * glide(rng.uniform(0.5, 1, syllables + 1), syllable)
    voice = (voiced.ravel() / voiced.std() + breath * rng.standard_normal(len(time))) * opening
    voice *= rng.uniform(0.3, 0.6) / np.abs(voice).max()
    return (voice + 1e-4 * rng.standard_normal(len(time)))[:length].astype(np.float32)
