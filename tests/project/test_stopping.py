"""Each command that writes, in a real process that is killed, interrupted or out of disk at a random point."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factory import CONDITIONS, add_to_recipe, make_corpus, over_a_line, voice, write_audio, write_rows

import realcomm_data as rc

POINTS = int(os.environ.get("REALCOMM_TEST_STOPS", 1))
COMMANDS = {
    "init": "init new",
    "split": "split corpus --jobs 1",
    "plan": "plan corpus",
    "ingest-sources": "ingest corpus speech --label bonafide --language en",
    "ingest-call": "ingest corpus call.wav --route vivo->iphone --injection ltm --denoising not_available --jobs 1",
    "ingest-dataset": "ingest new --dataset release",
    "audit": "audit corpus --html audit.html --jobs 1",
    "build": "build corpus --out new --jobs 1",
    "export": "export release --format kaldi --out new",
    "augment": "augment speech --out new --copies 2",
    "train": "train release --out new.json --components 2",
    "score": "score release model.json --out new.txt",
    "score-table": "score-table table.csv table.json --out new.txt",
    "evaluate": "evaluate release scores.txt --html new.html --figures new --resamples 0",
    "analyze": "analyze release --metrics spectrum --out new --jobs 1",
    "folds": "folds release --leave-out language --out new.csv",
    "few-shot": "few-shot release --features prosody --shots 0,1 --episodes 1 --out new",
}
ENDINGS = {"SIGKILL": (-signal.SIGKILL, ""), "SIGINT": (130, "[interrupted]"), "full-disk": (1, "free some space")}


def make_inputs(folder):
    corpus = make_corpus(folder / "corpus", per_split=4, conditions=CONDITIONS[-1:])
    rc.build_release(corpus, folder / "release", jobs=1)
    (corpus / "manifests/splits.csv").unlink()
    add_to_recipe(corpus, "switches = { mate70pro = [], iphone = [], samsung = [], oppo = [], vivo = [] }")
    for number in range(3):
        write_audio(folder / f"speech/new{number}.wav", voice(50 + number))
    write_audio(folder / "call.wav", np.concatenate([over_a_line(voice(8 + n, 1.8), lead_s=1) for n in range(2)]))
    rc.train(folder / "release", folder / "model.json", components=2)
    rc.score(folder / "release", folder / "model.json", folder / "scores.txt")
    rows = [{"id": f"c{n}", "label": ("spoof", "bonafide")[n % 2], "split": "train", "delay": n} for n in range(6)]
    write_rows(folder / "table.csv", rows)
    rc.train_on_table(folder / "table.csv", folder / "table.json")


def contents(folder):
    """What a user sees."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        name: path.read_bytes() for name, path in files.items() if not any(part.startswith(".") for part in name.parts)
    }


def run_stopped(inputs, folder, how, point, words):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(inputs, folder)
    script = [sys.executable, Path(__file__).parents[1] / "stopped.py", how, str(point), folder.with_name("count")]
    return subprocess.run([*script, *words], cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.extended
@pytest.mark.parametrize("name", COMMANDS)
def test_a_stopped_command_loses_nothing_and_finishes_when_repeated(name, made_once, cli, tmp_path, monkeypatch):
    inputs, folder, words = made_once("inputs", make_inputs), tmp_path / "work", COMMANDS[name].split()
    assert run_stopped(inputs, folder, "never", 0, words).returncode == 0
    whole = contents(folder)
    points = range(1, int((tmp_path / "count").read_text()) + 1)
    assert whole.items() > contents(inputs).items()
    for how, (status, advice) in ENDINGS.items():
        for point in random.Random(name + how).sample(points, min(POINTS, len(points))):
            run, place = run_stopped(inputs, folder, how, point, words), f"{how} at change {point}"
            assert "Traceback" not in run.stderr, f"{place}: {run.stderr}"
            assert contents(folder).items() >= contents(inputs).items(), place
            if run.returncode:  # A disk that fills after the last write stops nothing.
                assert (run.returncode, advice in run.stderr) == (status, True), f"{place}: {run.stderr}"
                monkeypatch.chdir(folder)
                again = cli(*words)
                assert again.exit_code == 0, f"{place}: {again.output}"
            assert contents(folder) == whole, place
