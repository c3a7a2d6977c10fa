"""The cost of each metric of `analyze`, by CPU time, and of the whole command, by the clock.

python benchmarks/analysis.py RELEASE [--asr-model openai/whisper-tiny] [--speaker-model MODEL]

DNSMOS is run beside its reference wrapper if the dnsmos extra is installed.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1", TQDM_DISABLE="1")

import argparse
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

import numpy as np

import realcomm_data as rc
from realcomm_data.analysis import asr, dnsmos, prosody, speaker


def cost(title, work, seconds):
    """Print the CPU time of `work` on clips of these lengths. Return that time and the result."""
    start = time.process_time()
    result = work()
    cpu = time.process_time() - start
    clips = f"{len(seconds):,} clips of {np.mean(seconds):.1f} s"
    print(f"{title:<36}{clips:>24}{1000 * cpu / len(seconds):9.1f} ms a clip{sum(seconds) / cpu:8.0f}x real time")
    return cpu, result


def compare_dnsmos(audio, seconds):
    from speechmos import dnsmos as wrapper

    dnsmos.dnsmos(audio[0])
    wrapper.run(np.resize(audio[0], dnsmos.WINDOW), 16_000)
    ours, scores = cost("dnsmos", lambda: [dnsmos.dnsmos(clip) for clip in audio], seconds)
    theirs, expected = cost("dnsmos, reference wrapper", lambda: [wrapper.run(c, 16_000) for c in audio], seconds)
    gap = np.abs(np.subtract(scores, [[e[f"{n}_mos"] for n in ("sig", "bak", "ovrl")] for e in expected])).max()
    print(f"  {theirs / ours:.1f}x less CPU than the wrapper; scores differ by at most {gap:.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    parser.add_argument("--asr-model")
    parser.add_argument("--speaker-model")
    options = parser.parse_args()
    clips = rc.load(options.release, "all", "test", sample_rate=16_000)
    rows = clips.metadata

    def spread(count):
        places = np.random.default_rng(0).permutation(len(clips))[:count]
        return [clips[place]["audio"] for place in places], rows["duration_s"][places].tolist()

    first = rc.analyze(options.release, "spectrum", sample=1, jobs=1).recordings["duration_s"]
    cost("spectrum, analyze(), one source", lambda: rc.analyze(options.release, "spectrum", sample=1, jobs=1), first)
    sample = 200  # Keeps a release of any size within the time.
    seconds = rc.analyze(options.release, "spectrum", sample=sample).recordings["duration_s"]
    cost("spectrum, analyze()", lambda: rc.analyze(options.release, "spectrum", sample=sample, jobs=1), seconds)
    audio, seconds = spread(200)
    prosody.prosodic_features(audio[0], 16_000)
    cost("shift", lambda: [prosody.prosodic_features(clip, 16_000) for clip in audio], seconds)
    if find_spec("speechmos"):
        compare_dnsmos(*spread(12))
    audio, seconds = spread(8)
    if options.asr_model:
        whisper = asr.find_whisper(options.asr_model)
        english = clips.filter(language="en")
        spoken = [english[place]["audio"] for place in np.linspace(0, len(english) - 1, 8, dtype=int)]
        asr.transcribe(whisper, spoken[:1], "en")
        lengths = [len(clip) / 16_000 for clip in spoken]
        cost("asr", lambda: [asr.transcribe(whisper, spoken[n : n + 4], "en") for n in (0, 4)], lengths)
    if options.speaker_model:
        model = speaker.find_speaker_model(options.speaker_model)
        speaker.voiceprint(model, audio[0])
        cost("sim", lambda: [speaker.voiceprint(model, clip) for clip in audio], seconds)

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from realcomm_data.cli import main; main()", "analyze", options.release]
        command += ["--sample", "16", "--out", f"{folder}/out", "--cache", f"{folder}/cache"]
        for title in ("cold", "cached"):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"realcomm analyze, spectrum and shift of 16 sources, {title}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
