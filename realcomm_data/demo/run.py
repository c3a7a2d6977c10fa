"""`demo`: from nothing to a scored benchmark, through the same functions that real data goes through."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..benchmark.evaluate import Evaluation, evaluate
from ..build.release import build_release
from ..files import PathLike, exclusive
from ..findings import Finding, Result
from ..parallel import Workers
from ..release.loader import load
from ..report.evaluation import write_evaluation_page
from ..schema import SPLITS
from ..scoring.score import score
from ..training.mixture import SETTINGS
from ..training.train import train
from .corpus import FEWEST_SOURCES, MOST_SOURCES, make_corpus
from .folder import claim, replace_files
from .speech import utterances
from .voices import speak

STAND_INS = "The voices are synthetic stand-ins, the bona fide ones too, and speak no language."
OWN_SPEECH = "The speech is real, but its language labels are invented, and a speaker may be in several splits."
SIMULATED = (
    "Spoofs come from two toy vocoders, the calls are simulated and the denoising switches are invented. "
    "None of it is RealComm's audio, and the figures say nothing about real phones or detectors."
)


@dataclass(kw_only=True)
class Demo(Result):
    corpus: Path
    release: Path
    scores: list[Path]
    page: Path
    caveat: str  # what is simulated or invented
    counts: pd.DataFrame  # for each split, as loaded back from the release
    evaluation: Evaluation


def run_demo(
    out: PathLike = "realcomm-demo",
    speech: PathLike | None = None,
    *,
    jobs: int | None = None,
    on_step: Callable[[str], object] = lambda _: None,
) -> Demo:
    """Make a corpus with all of RealComm's conditions, build it, and benchmark the reference detector on it.

    speech: a folder of recordings to use in place of the stand-in voices.
    on_step: called with a few words as each step begins.
    """
    folder = Path(out)
    corpus, release, page = folder / "corpus", folder / "release", folder / "benchmark.html"
    caveat = f"{STAND_INS if speech is None else OWN_SPEECH} {SIMULATED}"
    voices, findings = _voices(speech, folder)
    with Workers(jobs) as workers:
        claim(folder)
        with exclusive(folder):
            on_step("Simulating calls")
            replace_files(folder, corpus.name, make_corpus(voices, caveat, workers, one_voice_each=speech is None))

            on_step("Checking the corpus and building the release")
            # A stretch of someone's own recordings may be too hard to recognise after a call.
            findings += build_release(corpus, release, skip_bad=speech is not None, jobs=jobs).findings
            counts = pd.DataFrame([_loaded_back(release, split) for split in SPLITS])

            on_step(f"Training and scoring the reference detector: {', '.join(SETTINGS)}")
            tasks = [(release.resolve(), setting) for setting in SETTINGS]
            for found in workers.map(_train_and_score, tasks, "Detectors", unit="model"):
                findings += found

            on_step("Evaluating")
            scores = [_score_file(release, setting) for setting in SETTINGS]
            evaluation = evaluate(release, dict(zip(SETTINGS, scores, strict=True)), by="all")
            write_evaluation_page(evaluation, page)
    return Demo(
        findings=findings + evaluation.findings,
        corpus=corpus,
        release=release,
        scores=scores,
        page=page,
        caveat=caveat,
        counts=counts,
        evaluation=evaluation,
    )


def _voices(speech: PathLike | None, folder: Path) -> tuple[list[np.ndarray], list[Finding]]:
    if speech is None:
        return [speak(f"demo {number}") for number in range(MOST_SOURCES)], []
    return utterances(Path(speech), FEWEST_SOURCES, MOST_SOURCES, skip=folder.resolve())


def _loaded_back(release: Path, split: str) -> dict[str, object]:
    clips = load(release, "all", split=split)
    calls = clips.metadata[clips.metadata["domain"] == "call"]
    return {
        "split": split,
        "sources": len(clips) - len(calls),
        "conditions": calls["condition"].nunique(),
        "calls": len(calls),
        "minutes": round(sum(len(clip["audio"]) for clip in clips) / clips.sample_rate / 60, 1),
    }


def _train_and_score(task: tuple[Path, str]) -> list[Finding]:
    release, setting = task
    model = release.with_name("models") / f"{setting}.json"
    trained = train(release, model, setting=setting, components=8, jobs=1)
    scored = score(release, trained.detector, _score_file(release, setting), split=["dev", "test"], overwrite=True)
    return trained.findings + scored.findings


def _score_file(release: Path, setting: str) -> Path:
    return release.with_name("scores") / f"{setting}.txt"
