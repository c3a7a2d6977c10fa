"""Time RealComm-Aug beside audiomentations and ffmpeg: python benchmarks/augment.py CORPUS

CORPUS is any folder of speech. Needs the dev extra, ffmpeg with AMR encoders, and the AMR libraries.
Figures are CPU time, child processes included, except for the command's, which are wall-clock time.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import audiomentations as peer
import numpy as np
import soundfile

import realcomm_data as rc
from realcomm_data.audio.decode import RATE, audio_files, read_audio
from realcomm_data.augment.codecs import CODECS

# Our settings, and ffmpeg's encoder, container and options for the same.
ROUND_TRIPS = {
    "mp3": ({"kbps": 32}, "libmp3lame", "mp3", "-b:a 32k"),
    "aac": ({"kbps": 32}, "aac", "adts", "-b:a 32k -aac_coder fast"),
    "vorbis": ({"quality": 0.3}, "libvorbis", "ogg", "-q:a 3"),
    "opus": ({"kbps": 16, "complexity": 3}, "libopus", "ogg", "-b:a 16k -application voip -compression_level 3"),
    "g722": ({}, "g722", "wav", ""),
    "g726": ({"kbps": 32}, "g726", "wav", "-b:a 32k"),
    "g711_mulaw": ({}, "pcm_mulaw", "wav", ""),
    "g711_alaw": ({}, "pcm_alaw", "wav", ""),
    "gsm": ({}, "libgsm_ms", "wav", ""),
    "amr_nb": ({"kbps": 12.2}, "libopencore_amrnb", "amr", "-b:a 12200"),
    "amr_wb": ({"kbps": 12.65}, "libvo_amrwbenc", "amr", "-b:a 12650"),
}


def cpu_s():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def ms_per_clip(transform, clips):
    transform(clips[0], RATE)
    start = cpu_s()
    for clip in clips:
        transform(clip, RATE)
    return 1000 * (cpu_s() - start) / len(clips)


def always(operations, **folders):
    """A recipe that draws and applies just these operations, every time."""
    recipe = rc.Augment().recipe
    for stage in ("environment", "device"):
        for name, settings in recipe[stage].items():
            settings["p"] = int(name in operations)
    last = "environment" if set(operations) <= set(recipe["environment"]) else "device"
    recipe["scenarios"] = {name: int(name == last) for name in recipe["scenarios"]}
    recipe["through"]["device"]["environment"] = 1
    return rc.Augment(recipe, **folders)


def against_audiomentations(speech, rooms):
    theirs = {
        "reverb": peer.ApplyImpulseResponse(rooms, p=1),
        "noise": peer.AddColorNoise(p=1),
        "equaliser": peer.SevenBandParametricEQ(p=1),
        "level": peer.Gain(p=1),
        "response": peer.BandPassFilter(p=1),
    }
    # One plan never holds both an equaliser and a band-pass response, so ours are two calls.
    chain = peer.Compose([always(set(theirs) - {"response"}, rooms=rooms), always(["response"])])
    pairs = [(name, 5, always([name], rooms=rooms), transform) for name, transform in theirs.items()]
    pairs += [("all five", seconds, chain, peer.Compose(list(theirs.values()))) for seconds in (1, 5, 60)]
    for name, seconds, ours, other in pairs:
        clips = cut(speech, seconds, 300 // seconds)
        mine, peers = ms_per_clip(ours, clips), ms_per_clip(other, clips)
        print(f"{name:10} {seconds:2} s: {mine:6.2f} ms, audiomentations {peers:6.2f} ms, {peers / mine:.1f}x")


def through_ffmpeg(name, samples, rate):
    _, encoder, container, options = ROUND_TRIPS[name]
    raw = f"-f f32le -ac 1 -ar {rate}"
    data = samples.tobytes()
    for words in (
        f"{raw} -i - -ar {CODECS[name].rates[0]} -c:a {encoder} {options} -f {container} -",
        f"-i - {raw} -",
    ):
        data = subprocess.run(
            ["ffmpeg", "-v", "error", *words.split()], input=data, capture_output=True, check=True
        ).stdout
    return np.frombuffer(data, np.float32)


def against_ffmpeg(speech):
    clips, augment = cut(speech, 5, 5), rc.Augment("mobile")
    for name, (settings, *_) in ROUND_TRIPS.items():
        mine = ms_per_clip(partial(augment.apply, {"steps": [{"operation": "codec", "name": name, **settings}]}), clips)
        try:
            theirs = ms_per_clip(partial(through_ffmpeg, name), clips)
        except subprocess.CalledProcessError:
            print(f"{name:10}  5 s: {mine:6.2f} ms; this ffmpeg cannot encode it")
        else:
            print(f"{name:10}  5 s: {mine:6.2f} ms, ffmpeg {theirs:6.1f} ms, {theirs / mine:.1f}x")


def recipes(speech):
    for name, seconds, number in (("default", 1, 400), ("default", 5, 300), ("default", 60, 40), ("mobile", 5, 200)):
        augment, start = rc.Augment(name), cpu_s()
        for key, clip in enumerate(cut(speech, seconds, number)):
            augment(clip, RATE, key=key)
        print(f"{name:10} {seconds:2} s: {seconds * number / (cpu_s() - start):.0f} times real time a core")


def command(files, scratch):
    for number, (chosen, jobs) in enumerate([(files[:1], []), (files, ["--jobs", "1"]), (files, [])]):
        start = time.perf_counter()
        words = ["realcomm", "augment", *chosen, "--out", scratch / str(number), *jobs]
        subprocess.run(words, check=True, capture_output=True)
        print(f"{len(chosen):4} files {' '.join(jobs):8}: {time.perf_counter() - start:.2f} s")


def cut(speech, seconds, number):
    size = seconds * RATE
    return [speech.take(np.arange(start, start + size) % len(speech)) for start in range(0, number * size, size)]


def main():
    files = audio_files(Path(sys.argv[1]))
    files = files[:: max(len(files) // 600, 1)][:600]
    # Sources sort after calls in a corpus.
    speech = np.concatenate([read_audio(path) for path in files[-30:]])
    with tempfile.TemporaryDirectory() as scratch:
        tail = np.random.default_rng(0).normal(0, 0.05, RATE // 2) * np.geomspace(1, 0.001, RATE // 2)
        soundfile.write(Path(scratch, "room.wav"), np.r_[0.9, tail], RATE)
        against_audiomentations(speech, scratch)
        against_ffmpeg(speech)
        recipes(speech)
        command(files, Path(scratch))


if __name__ == "__main__":
    main()
