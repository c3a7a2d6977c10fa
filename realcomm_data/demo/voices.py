"""Stand-ins: vowel-like babble in place of speech, and two toy vocoders in place of speech generators."""

import numpy as np

from ..audio.decode import RATE
from ..augment.dsp import as_loud_as, envelope_db, white_noise, with_gains
from ..augment.network import bandwidth
from ..randomness import generator

# The first three formants, in Hz, of vowels like those in "father", "bed", "see", "law", "boot" and "bird".
VOWELS = np.array(
    [[730, 1090, 2440], [530, 1840, 2480], [300, 2200, 3000], [570, 840, 2410], [320, 900, 2240], [490, 1350, 1700]]
)
FORMANT_WIDTHS_HZ = np.array([110, 150, 220])
FORMANT_GAINS = np.array([1.0, 0.7, 0.4])
BREATH = 0.02
SHIMMER_OCTAVES = 1.5
EDGE_S = 0.12
STEP = 80  # Samples for which a harmonic keeps its strength.


def speak(name: str, seconds: float = 2.0) -> np.ndarray:
    """The same float32 utterance for the same name."""
    rng = generator("stand-in voice", name)
    length = round(seconds * RATE)
    time = np.arange(-(-length // STEP) * STEP) / RATE
    syllables = max(round(4.5 * seconds), 1)
    bounds = np.cumsum([0, *rng.uniform(0.6, 1.4, syllables)])
    # Runs from 0 to the number of syllables, at an uneven pace.
    syllable = np.interp(time, EDGE_S + bounds / bounds[-1] * (seconds - 2 * EDGE_S), np.arange(syllables + 1))

    def glide(targets: np.ndarray, position: np.ndarray) -> np.ndarray:
        return np.interp(position, np.linspace(0, syllables, len(targets)), targets)

    pitch = rng.uniform(100, 220) * 2 ** glide(rng.uniform(-0.4, 0.4, 5 * syllables), syllable)
    targets = VOWELS[rng.integers(len(VOWELS), size=syllables + 1)] * rng.uniform(0.95, 1.2)
    formants = np.stack([glide(track, syllable[::STEP]) for track in targets.T], axis=1)
    phase = (2 * np.pi * (np.cumsum(pitch) / RATE % 1)).astype(np.float32).reshape(-1, STEP)
    voiced = np.zeros_like(phase)
    for harmonic in range(1, int(RATE / 2 / pitch.min())):
        hz = harmonic * pitch[::STEP]
        resonance = (1 / (1 + ((hz[:, None] - formants) / FORMANT_WIDTHS_HZ) ** 2)) @ FORMANT_GAINS + 0.04
        strength = resonance / np.sqrt(1 + hz / 600) * np.interp(hz, [7900, 8000], [1, 0])
        # Without a flicker of its own, any two of these voices at one pitch would pass for one recording.
        strength *= 2 ** glide(rng.normal(0, SHIMMER_OCTAVES, 4 * syllables), syllable[::STEP])
        voiced += strength[:, None].astype(np.float32) * np.sin(harmonic * phase)
    opening = np.abs(np.sin(np.pi * syllable)) ** 0.7 * glide(rng.uniform(0.5, 1, syllables + 1), syllable)
    voice = (voiced.ravel() / voiced.std() + BREATH * rng.standard_normal(len(time))) * opening
    voice *= rng.uniform(0.3, 0.6) / np.abs(voice).max()
    return (voice + 1e-4 * rng.standard_normal(len(time)))[:length].astype(np.float32)


def mirror_vocoder(samples: np.ndarray) -> np.ndarray:
    """Above 4 kHz, an image of the band below, as a careless upsampler leaves."""
    low = bandwidth(samples, RATE, rate_hz=8_000)
    image = low * np.resize(np.array([1, -1], np.float32), len(low))
    return low + as_loud_as(image, samples - low)


def hiss_vocoder(samples: np.ndarray) -> np.ndarray:
    """Above 3 kHz, noise that follows the level of the band it replaces."""
    low = bandwidth(samples, RATE, rate_hz=6_000)
    hiss = white_noise(generator("hiss", len(samples)), len(samples))
    hiss -= bandwidth(hiss, RATE, rate_hz=6_000)
    top = samples - low
    return low + as_loud_as(with_gains(hiss, RATE, envelope_db(top, RATE, release_db_per_s=1_000)), top)


VOCODERS = {"toy-mirror": mirror_vocoder, "toy-hiss": hiss_vocoder}
