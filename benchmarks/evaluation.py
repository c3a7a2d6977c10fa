"""Speed of `evaluate` and its bootstrap, on simulated scores of RealComm's size; with --coverage, of its intervals.

python benchmarks/evaluation.py [RELEASE] [--coverage RUNS]

With a release, `evaluate` and `score` are timed on it too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

import realcomm_data as rc
from realcomm_data.benchmark.bootstrap import GroupedScores, group_weights, resampled_eers
from realcomm_data.benchmark.keys import read_key

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from trials import make_scores, make_trials, true_eer, write_scores

RESAMPLES = 1000


def timed(title, work, repeats=1):
    """Print the best of `repeats`, and return its wall-clock seconds and result."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), cpu_seconds()
        result = work()
        runs.append((time.perf_counter() - wall, cpu_seconds() - cpu))
    print(f"{title:<64}{min(runs)[0]:8.3f} s{min(runs)[1]:8.3f} s of CPU")
    return min(runs)[0], result


def cpu_seconds():
    return time.process_time() + sum(os.times()[2:4])


def command(*words):
    program = [sys.executable, "-c", "from realcomm_data.cli import main; main()"]
    return lambda: subprocess.run([*program, *map(str, words)], check=True, capture_output=True)


def bootstrap_against_sklearn(calls):
    scores, is_bonafide = make_scores(calls).to_numpy(), (calls["label"] == "bonafide").to_numpy()
    groups, names = pd.factorize(calls["source_id"])

    def ours():
        return resampled_eers([GroupedScores(scores, is_bonafide, groups, len(names))], len(names), RESAMPLES, 0)[0]

    def theirs():
        eers = []
        for weights in np.hstack(list(group_weights(len(names), RESAMPLES, 0))).T:
            drawn = weights[groups]
            false_accept, hit, _ = roc_curve(is_bonafide, scores, sample_weight=drawn, drop_intermediate=False)
            closest = np.abs(1 - hit - false_accept).argmin()
            eers.append((1 - hit[closest] + false_accept[closest]) / 2)
        return np.array(eers)

    fast, own = timed(f"bootstrap, {len(scores):,} scores, {RESAMPLES:,} resamples", ours, 3)
    slow, peer = timed("the same draws through scikit-learn's roc_curve", theirs)
    print(f"  {slow / fast:.0f}x faster; the EERs differ by at most {np.abs(own - peer).max():.1e}")


def time_evaluate(key, trials, folder):
    files = [folder / f"{name}.txt" for name in ("F", "A", "T", "A+T")]
    for seed, path in enumerate(files):
        write_scores(path, trials["id"], make_scores(trials, seed))
    size = f"{len(trials):,} scores, every slice"
    timed(f"rc.evaluate, {size}", lambda: rc.evaluate(key, files[0], by="all"), 2)
    timed(f"realcomm evaluate, {size}", command("evaluate", key, files[0], "--by", "all"))
    timed("  four systems, with the page", command("evaluate", key, *files, "--html", folder / "page.html"))


def time_large_key(folder, size=680_000):
    """The size and layout of ASVspoof 5's evaluation protocol."""
    labels = np.where(np.arange(size) % 5, "spoof", "bonafide")
    ids = [f"E_{n:010}" for n in range(size)]
    lines = (f"E_{n % 737:04} {ids[n]} F C{n % 11:02} 1 - AC1 A{n % 16} {labels[n]} -\n" for n in range(size))
    (folder / "key.tsv").write_text("".join(lines))
    write_scores(folder / "large.txt", ids, np.random.default_rng(0).normal(2 * (labels == "bonafide")))
    timed(f"realcomm evaluate, a key of {size:,} trials", command("evaluate", folder / "key.tsv", folder / "large.txt"))


def loudness(clips):
    return np.abs(clips[:, :1000]).mean(axis=1)


def coverage(runs):
    print("sources  groups  digital   call  change    ltm   gain   (share of 95% intervals that hold the truth)")
    for n_sources in (560, 120, 40):
        trials = read_key(make_trials(n_sources))
        digital, call = (true_eer(trials[trials["domain"] == domain]) for domain in ("digital", "call"))
        truths = np.array([digital, call, call - digital, true_eer(trials[trials["configuration"] == "ltm"]), 0])
        held = np.zeros(len(truths))
        for run in range(runs):
            result = rc.evaluate(trials, [make_scores(trials, 2 * run + system) for system in (0, 1)], seed=run)
            eers = result.results[["eer_low", "eer_high"]].to_numpy()
            ltm = eers[result.results["value"] == "ltm"][0]
            change = result.changes[["change_low", "change_high"]].to_numpy()[0]
            gain = result.gains[["gain_low", "gain_high"]].to_numpy()[1]
            low, high = np.array([eers[0], eers[1], change, ltm, gain]).T
            held += (low <= truths) & (truths <= high)
        print(f"{n_sources:7}{n_sources // 4:8}  " + "".join(f"{share:7.1%}" for share in held / runs), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", nargs="?", type=Path)
    parser.add_argument("--coverage", type=int, metavar="RUNS")
    options = parser.parse_args()
    if options.coverage:
        return coverage(options.coverage)
    bootstrap_against_sklearn(make_trials().query("domain == 'call'"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for trials in (make_trials(8), make_trials()):
            trials.to_csv(folder / "key.csv", index=False)
            time_evaluate(folder / "key.csv", trials, folder)
        time_large_key(folder)
        if options.release:
            print(options.release)
            time_evaluate(options.release, read_key(options.release).query("split == 'test'"), folder)
            clips = rc.load(options.release, "all", "test", length=64_600)
            floor, _ = timed(f"reading {len(clips):,} clips", lambda: sum(1 for _ in clips.batches(32)))
            whole, _ = timed("rc.score, a trivial detector", lambda: rc.score(options.release, loudness, folder / "s"))
            print(f"  {whole / floor:.2f} times the cost of reading")
    return None


if __name__ == "__main__":
    main()
