"""The docs' examples run as written, in a folder that holds what each page takes for granted."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factory import make_corpus, over_a_line, read_rows, voice, write_audio, write_m4a, write_rows
from hub_stand_in import stand_in  # noqa: F401

import realcomm_data as rc

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Installing is checked by .ci/run, and the benchmarks take minutes.
NOT_HERE = re.compile(r"(?m)^(pip|sudo|python benchmarks/).*")


def blocks(page, language):
    found = re.findall(rf"(<!-- not run -->\n)?```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return "\n".join(code for skipped, code in found if not skipped)


def make_props(folder):
    make_corpus(folder / "corpus", per_split=12)
    rc.build_release(folder / "corpus", folder / "release", jobs=1)
    (folder / "my_detector.py").write_text("def run(clips):\n    return abs(clips).mean(axis=1)\n")
    for name in ("F", "A", "T", "A+T"):
        rc.score(folder / "release", lambda clips: clips.std(axis=1), folder / f"scores/{name}.txt")
    for number, name in enumerate(["speech", "musan/noise", "rirs", "my-training-audio", *["recordings"] * 6]):
        write_audio(folder / f"{name}/{number}.wav", voice(100 + number))
    sources = read_rows(folder / "corpus/manifests/sources.csv")
    write_rows(folder / "protocol.csv", [{"path": f"corpus/{row['path']}", "split": row["split"]} for row in sources])


def scored(request):
    shutil.copytree("scores", ".", dirs_exist_ok=True)


def published(request):
    rc.publish_release("release", "org/name", tag="v1.0")


def to_import(request):
    published(request)
    shutil.rmtree("corpus")


def recorded(request):
    """Nothing but audio, and the recipe that the page shows. The call holds the sources that will be in test."""
    shutil.rmtree("corpus")
    voices = {f"s{number}": voice(number) for number in range(20)}
    for number, (name, samples) in enumerate(voices.items()):
        write_audio(f"{('human', 'f5-outputs')[number % 2]}/{name}.wav", samples)
    rc.init_corpus("trial")
    rc.ingest_sources("trial", "human", label="bonafide", language="en")
    rc.ingest_sources("trial", "f5-outputs", generator="F5-TTS", language="en")
    tested = rc.split_corpus("trial", jobs=1).sources.query("split == 'test'")["source_id"]
    write_m4a("corpus/recordings/call.m4a", np.concatenate([over_a_line(voices[name], lead_s=1) for name in tested]))
    Path("corpus/recipe.toml").write_text(blocks(ROOT / "docs/recording.md", "toml"))
    for name in tested:
        write_audio(f"clips/iphone_to_vivo/ota_handset/on/{name}.wav", over_a_line(voices[name]))


def two_channel(request):
    shutil.rmtree("recordings")
    calls = shutil.copytree(request.getfixturevalue("shared") / "data/calls", Path("recordings"))
    key = [
        {"id": path.stem, "label": ("bonafide", "spoof")[n % 2], "split": ("train", "dev", "test")[n // 2 % 3]}
        for n, path in enumerate(sorted(calls.glob("*.flac")))
    ]
    write_rows("key.csv", key)
    Path("acoustic.txt").write_text("".join(f"{row['id']} {-n}\n" for n, row in enumerate(key)))


GIVEN = {
    "analysis": scored,
    "evaluation": scored,
    "importing": to_import,
    "loading": published,
    "recording": recorded,
    "two-channel-calls": two_channel,
}
EXAMPLES = [
    pytest.param(page, language, code, id=f"{page.stem}-{language}")
    for page in PAGES
    for language in ("sh", "python")
    if (code := NOT_HERE.sub("", blocks(page, language)).strip())
]


@pytest.mark.extended
@pytest.mark.parametrize(("page", "language", "code"), EXAMPLES)
def test_examples_run(page, language, code, hub, made_once, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(made_once("props", make_props), tmp_path / "work"))
    Path("examples").symlink_to(ROOT / "examples")
    if prepare := GIVEN.get(page.stem):
        prepare(request)
    if language == "python":
        exec(compile(code, page.name, "exec"), {})
    else:
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        run = subprocess.run(["bash", "-ex", "-c", code], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
