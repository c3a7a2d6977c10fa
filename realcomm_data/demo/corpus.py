"""The demo's corpus, as a user would lay one out."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd

from ..audio.decode import encode
from ..corpus.conditions import Condition, ring_conditions
from ..parallel import Workers
from ..recipe import read_toml
from ..schema import SPLITS, bundled
from .calls import SWITCHES, call_path, simulate
from .voices import VOCODERS

# Sources come in pairs of one bona fide and one spoof. With too little speech, the last pairs are left out.
PAIRS = (
    "train",
    "dev",
    "test",
    "test",
    "train",
    "train",
    "test",
    "test",
    "dev",
    "train",
    "test",
    "test",
    *["train"] * 4,
)
FEWEST_SOURCES, MOST_SOURCES = 2 * len(SPLITS), 2 * len(PAIRS)
# As in RealComm, every test source is recorded, and only some of the others.
RECORDED = {"train": 4, "dev": 2, "test": MOST_SOURCES}

RECIPE = """\
name = "realcomm-demo"
license = "other"
simulated = true
generators = {generators}

# Invented: which of RealComm's phones have a denoising switch is not published.
[switches]
{switches}

[card]
description = "A demonstration of the realcomm-data toolkit. {caveat}"
"""


def make_corpus(
    utterances: Sequence[np.ndarray], caveat: str, workers: Workers, one_voice_each: bool
) -> dict[str, bytes]:
    """Every file of the corpus, by its path."""
    sources, audio = _sources(utterances)
    sources["speaker_id"] = "voice-" + sources["source_id"] if one_voice_each else ""
    rings = read_toml(bundled("recipes/realcomm.toml"))["rings"]
    played: dict[Condition, dict[str, np.ndarray]] = {}
    for split in SPLITS:
        ids = sources["source_id"][sources["split"] == split][: RECORDED[split]]
        for condition in ring_conditions(rings[split], SWITCHES):
            played.setdefault(condition, {}).update({source_id: audio[source_id] for source_id in ids})
    calls = pd.DataFrame(
        {"path": call_path(condition, source_id), "source_id": source_id, **condition.cells}
        for condition, ids in played.items()
        for source_id in ids
    )
    switches = "\n".join(f"{phone} = {list(configurations)}" for phone, configurations in SWITCHES.items())
    files = {
        "recipe.toml": RECIPE.format(generators=list(VOCODERS), switches=switches, caveat=caveat).encode(),
        "manifests/sources.csv": sources.to_csv(index=False).encode(),
        "manifests/calls.csv": calls.to_csv(index=False).encode(),
    }
    files |= {source.path: encode(audio[source.source_id]) for source in sources.itertuples()}
    for recordings in workers.map(simulate, list(played.items()), "Simulating calls", lambda task: len(task[1])):
        files |= recordings
    return files


def _sources(utterances: Sequence[np.ndarray]) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    kinds = [("en", "toy-mirror"), ("zh", "toy-hiss"), ("en", "toy-hiss"), ("zh", "toy-mirror")]
    next_kind = {split: cycle(kinds) for split in SPLITS}
    rows, audio = [], {}
    for pair, split in enumerate(PAIRS[: len(utterances) // 2]):
        language, vocoder = next(next_kind[split])
        for number, label, generator in ((2 * pair, "bonafide", ""), (2 * pair + 1, "spoof", vocoder)):
            name = f"s{number + 1:02}"
            audio[name] = VOCODERS[generator](utterances[number]) if generator else utterances[number]
            rows.append((name, f"digital/{name}.flac", label, language, generator, split))
    return pd.DataFrame(rows, columns=["source_id", "path", "label", "language", "generator", "split"]), audio
