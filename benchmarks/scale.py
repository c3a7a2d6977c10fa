"""Every command, or every function, on one call, a small corpus and a large one.

    python benchmarks/scale.py commands|functions TENTH FULL [STEP...]

Each figure is a new process, start-up included. Naming steps times only those, after what they need.
"""

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
from build import linked_copy
from timing import run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hub_stand_in import TOKEN, Hub

SWITCHES = "[switches]\n" + "".join(f"{name} = []\n" for name in ("mate70pro", "iphone", "samsung", "oppo", "vivo"))
CONDITION = {"route": "iphone->vivo", "injection": "ltm", "denoising": "not_available"}
OPTIONS = " ".join(f"--{name} '{value}'" for name, value in CONDITION.items())
CALLS = Path("corpus/manifests/calls.csv")


def table(name):
    return pd.read_csv(f"corpus/manifests/{name}.csv", dtype=str)


def read(path):
    return soundfile.read(f"corpus/{path}", dtype="int16")[0]


def without_a_condition():
    calls = table("calls")
    folders = calls["path"].str.rpartition("/")[0]
    calls[folders != folders.iloc[-1]].to_csv(CALLS, index=False)
    run("realcomm", "build", "corpus", "--out", "release")
    calls.to_csv(CALLS, index=False)


def unrecorded():
    """A corpus with the sources and none of the calls."""
    shutil.rmtree("new", ignore_errors=True)
    shutil.copytree("corpus/manifests", "new/manifests", ignore=shutil.ignore_patterns("calls.csv"))
    sources = table("sources")
    sources.assign(path="../corpus/" + sources["path"]).to_csv("new/manifests/sources.csv", index=False)
    Path("new/recipe.toml").write_text(Path("corpus/recipe.toml").read_text() + SWITCHES)


def three_hour_call():
    unrecorded()
    clips = table("calls").tail(280)["path"].tolist()
    with soundfile.SoundFile("call.wav", "w", 16_000, 1, "PCM_16") as file:
        while file.frames < 3 * 3600 * 16_000:
            file.write(np.pad(read(clips[file.frames % len(clips)]), 8000))


def named_clips():
    unrecorded()
    Path("clips").mkdir()
    for call in (
        table("calls").drop_duplicates("source_id").merge(table("splits").query("split == 'test'")).itertuples()
    ):
        Path(f"clips/{call.source_id}.wav").hardlink_to(f"corpus/{call.path}")


def empty_corpus():
    shutil.rmtree("new", ignore_errors=True)
    run("realcomm", "init", "new")


def conversations():
    """A one-minute two-channel call for each 280 sources."""
    Path("talks").mkdir()
    paths = table("sources")["path"].tolist()
    for first in range(0, len(paths), 280):
        turns = [np.outer(read(paths[(first + n) % len(paths)]), [n % 2, 1 - n % 2]) for n in range(12)]
        soundfile.write(f"talks/{first}.wav", np.concatenate(turns).astype(np.int16), 16_000)


def feature_table():
    sources = table("sources").merge(table("splits"))[["source_id", "label", "split"]]
    calls = table("calls")[["source_id"]].merge(sources).drop(columns="source_id")
    values = np.random.default_rng(0).normal(size=(len(calls), 20))
    calls.assign(id=calls.index, **{f"x{n}": v for n, v in enumerate(values.T)}).to_csv("table.csv", index=False)


class Step(NamedTuple):
    command: str | None
    function: str
    needs: tuple[str, ...] = ()
    prepare: Callable[[], object] = lambda: None
    one_call: bool = True  # whether it can work with one call, and so one label


BUILD = "build corpus --out release", "rc.build_release('corpus', 'release')"
BUILT, SCORED = ("build",), ("score",)
STEPS = {
    "init": Step("init started", "rc.init_corpus('started')"),
    "validate": Step("validate corpus", "rc.validate_corpus('corpus')"),
    "split": Step("split corpus", "rc.split_corpus('corpus')"),
    "audit": Step("audit corpus --html audit.html", "rc.write_audit(rc.run_audit('corpus'), 'audit.html')"),
    "build": Step(*BUILD),
    "build-unchanged": Step(*BUILD, BUILT),
    "build-one-more": Step(*BUILD, BUILT, without_a_condition, False),
    "audit-release": Step("audit release", "rc.run_audit('release')", BUILT),
    "plan": Step("plan new", "rc.plan_calls('new')", BUILT, unrecorded),
    "ingest-three-hours": Step(
        f"ingest new call.wav {OPTIONS}",
        f"rc.ingest_recordings('new', 'call.wav', **{CONDITION})",
        BUILT,
        three_hour_call,
    ),
    "ingest-clips": Step(
        f"ingest new clips --pattern {{source_id}}.wav {OPTIONS}",
        f"rc.ingest_clips('new', 'clips', '{{source_id}}.wav', **{CONDITION})",
        BUILT,
        named_clips,
    ),
    "ingest-sources": Step(
        "ingest new sources --label bonafide --language en",
        "rc.ingest_sources('new', 'sources', label='bonafide', language='en')",
        prepare=empty_corpus,
    ),
    "ingest-dataset": Step("ingest out --dataset release", "rc.ingest_dataset('out', 'release')", BUILT),
    "publish": Step(
        "publish release lab/calls --dry-run", "rc.publish_release('release', 'lab/calls', dry_run=True)", BUILT
    ),
    "export": Step(
        "export release --format asvspoof5 --out out", "rc.export_release('release', 'asvspoof5', 'out')", BUILT
    ),
    "load": Step(None, "for _ in rc.load('release', 'call', 'all', length=64_600).batches(32): pass", BUILT),
    "mixture": Step(None, "for _ in rc.mixture('release', length=64_600): pass", BUILT, one_call=False),
    "augment": Step("augment sources --out out", "rc.augment_files('sources', 'out')"),
    "train": Step("train release --out F.json", "rc.train('release', 'F.json')", BUILT, one_call=False),
    "train-A+T": Step(
        "train release --setting A+T --out AT.json",
        "rc.train('release', 'AT.json', setting='A+T')",
        BUILT,
        one_call=False,
    ),
    "score": Step(
        "score release F.json --out F.txt", "rc.score('release', 'F.json', 'F.txt')", ("train",), one_call=False
    ),
    "evaluate": Step(
        "evaluate release F.txt --by all --html F.html --figures out",
        "e = rc.evaluate('release', 'F.txt', by='all'); rc.format_evaluation(e); "
        "rc.write_evaluation_page(e, 'F.html'); rc.save_evaluation_figures(e, 'out')",
        SCORED,
        one_call=False,
    ),
    "eer": Step(None, "s = rc.read_scores('F.txt').to_numpy(); rc.eer(s[::2], s[1::2])", SCORED, one_call=False),
    "analyze": Step("analyze release --out out", "rc.write_analysis(rc.analyze('release'), 'out')", BUILT),
    "folds": Step(
        "folds release --leave-out generator --out folds.csv",
        "rc.make_folds('release', 'generator', 'folds.csv')",
        BUILT,
        one_call=False,
    ),
    "folds-check": Step(
        "folds release --check folds.csv", "rc.check_folds('release', 'folds.csv')", ("folds",), one_call=False
    ),
    "few-shot": Step(
        "few-shot release --out out", "rc.write_few_shot(rc.few_shot('release'), 'out')", BUILT, one_call=False
    ),
    "turns": Step(
        "turns talks --caller left --out turns.csv", "rc.measure_turns('talks', 'left', 'turns.csv')", (), conversations
    ),
    "train-table": Step(
        "train table.csv --out table.json", "rc.train_on_table('table.csv', 'table.json')", BUILT, feature_table, False
    ),
    "score-table": Step(
        "score-table table.csv table.json --out table.txt",
        "rc.score_table('table.csv', 'table.json', 'table.txt')",
        ("train-table",),
        one_call=False,
    ),
}


def with_needs(names):
    return {each for name in names for each in (name, *with_needs(STEPS[name].needs))}


def measure(interface, original, names, one_call):
    linked_copy(original, "corpus")
    Path("corpus/manifests/splits.csv").unlink(missing_ok=True)
    if one_call:
        call = table("calls").tail(1)
        call.to_csv(CALLS, index=False)
        table("sources").merge(call["source_id"]).to_csv("corpus/manifests/sources.csv", index=False)
    Path("sources").mkdir()
    for source in table("sources").itertuples():
        Path(f"sources/{source.source_id}.wav").hardlink_to(f"corpus/{source.path}")
    for path in table("calls")["path"]:  # into the page cache
        Path("corpus", path).read_bytes()
    for name, step in STEPS.items():
        if name in names and (step.one_call or not one_call) and (step.command or interface == "functions"):
            step.prepare()
            if interface == "functions":
                seconds, megabytes = run(sys.executable, "-c", f"import realcomm_data as rc\n{step.function}")
            else:
                seconds, megabytes = run("realcomm", *shlex.split(step.command))
            shutil.rmtree("out", ignore_errors=True)
            print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB", file=sys.stderr)
            yield name, f"{seconds:.1f} s, {megabytes:.0f} MB"


def main(interface, tenth, full, *names):
    tenth, full, results = Path(tenth).resolve(), Path(full).resolve(), {}
    hub = Hub()
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    os.environ.update(HF_ENDPOINT=hub.url, HF_TOKEN=TOKEN, NO_PROXY="127.0.0.1")
    for size, corpus in {"one call": tenth, "tenth": tenth, "full": full}.items():
        with tempfile.TemporaryDirectory(dir=full.parent) as folder, contextlib.chdir(folder):
            os.environ.update(HF_HOME=f"{folder}/huggingface", XDG_CACHE_HOME=f"{folder}/cache")
            results[size] = dict(measure(interface, corpus, with_needs(names or STEPS), size == "one call"))
    print(pd.DataFrame(results).reindex(results["full"]).to_string(na_rep=""))
    print(f"--help: {min(run('realcomm', '--help')[0] for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
