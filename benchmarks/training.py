"""Time training, scoring, mixtures and folds. Usage: python benchmarks/training.py RELEASE [STEREO_CALLS]"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal
from sklearn.mixture import GaussianMixture

import realcomm_data as rc
from realcomm_data.training.folds import make_folds
from realcomm_data.training.turns import measure_turns


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def realcomm(*words):
    subprocess.run([Path(sys.executable).with_name("realcomm"), *map(str, words)], check=True, capture_output=True)


def usual_scorer(detector):
    """The same detector as it is usually written: SciPy's spectrogram and scikit-learn's score."""
    mixtures = []
    for weights, means, variances in zip(*list(vars(detector.classifier).values())[:3], strict=True):
        mixtures.append(model := GaussianMixture(len(weights), covariance_type="diag"))
        model.weights_, model.means_, model.precisions_cholesky_ = weights, means, variances**-0.5
    window, edges = np.hamming(320), np.linspace(0, 256, 22)
    bank = np.array([np.interp(range(257), edges[i : i + 3], [0, 1, 0]) for i in range(20)])

    def score(samples):
        spectra = scipy.signal.stft(samples, 1, window, 320, 160, 512, boundary=None, padded=False)[2] * window.sum()
        parts = [scipy.fft.dct(np.log10(bank @ np.abs(spectra) ** 2 + 1e-7).T, norm="ortho")]
        parts[0] -= parts[0].mean(axis=0)
        for _ in range(2):
            parts.append(np.gradient(np.pad(parts[-1], [(1, 1), (0, 0)], "edge"), axis=0)[1:-1])
        frames = detector.scaler(np.hstack(parts), "")
        return mixtures[1].score(frames) - mixtures[0].score(frames)

    return lambda clips: [score(samples) for samples in clips]


def main(release, calls=None):
    scratch = tempfile.TemporaryDirectory()
    out = Path(scratch.name, "out")
    detector = rc.train(release).detector
    clips = [row["audio"] for row in rc.load(release, "call", "test").take(slice(200))]
    usual = usual_scorer(detector)
    np.testing.assert_allclose(detector(clips[:5]), usual(clips[:5]), atol=5e-3)
    for part in (clips[:1], clips):
        ours, theirs = (seconds(partial(scorer, part), 3) for scorer in (detector, usual))
        speed = sum(map(len, part)) / 16_000 / ours
        print(f"score {len(part)} clips: {speed:,.0f}x real time, {theirs / ours:.1f}x SciPy with scikit-learn")

    plain, mixed = rc.load(release, "all", "train", length=64_600), rc.mixture(release, "T", length=64_600)
    places = range(0, len(mixed), max(len(mixed) // 300, 1))
    loading, mixing = (seconds(lambda data=data: [data[i] for i in places], 3) for data in (plain, mixed))
    print(f"a row of mixture T takes {mixing / loading:.2f}x the time of the loader's")

    for setting in ("F", "A+T"):
        function = seconds(partial(rc.train, release, setting=setting))
        command = seconds(partial(realcomm, "train", release, "--setting", setting, "--out", f"{out}.json"))
        print(f"train {setting}: {function:.1f} s; the command takes {command / function:.2f}x that")
    for field in ("generator", "cluster"):
        function = seconds(partial(make_folds, release, field))
        command = seconds(partial(realcomm, "folds", release, "--leave-out", field, "--out", f"{out}.csv"))
        print(f"folds by {field}: {function:.2f} s; the command takes {command:.2f} s")
    if calls:
        start = time.perf_counter()
        measured = len(measure_turns(calls, "left").calls)
        print(f"turns: {(time.perf_counter() - start) / measured:.2f} s a call over {measured} calls")


if __name__ == "__main__":
    main(*sys.argv[1:])
