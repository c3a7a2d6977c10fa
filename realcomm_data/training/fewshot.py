"""How much a few labelled calls help a detector that was trained on digital speech."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import listed, require_choice, require_positive
from ..audio.decode import RATE
from ..files import PathLike
from ..findings import Result, UsageError, count
from ..metrics import eer
from ..progress import progress
from ..randomness import digest
from ..release.loader import load
from ..schema import LABELS
from .features import KINDS, Features, extract, stable_columns
from .fit import domain_weights, fit
from .mixture import check_share
from .pool import COLUMNS, training_pool

MEASURES = ("eer", "balanced_accuracy")
EPISODE_COLUMNS = ("features", "shots", "seed", *MEASURES, "support")
CURVE_COLUMNS = (
    *("features", "shots", "episodes"),
    *(f"{measure}_{statistic}" for measure in MEASURES for statistic in ("mean", "std", "min", "max")),
)


@dataclass(kw_only=True)
class FewShot(Result):
    episodes: pd.DataFrame
    curve: pd.DataFrame
    n_bonafide: int
    n_spoof: int
    simulated: bool


def few_shot(
    release: PathLike,
    features: str | Sequence[str] = ("prosody", "prosody-stable"),
    *,
    shots: Sequence[int] = (0, 1, 5),
    episodes: int = 20,
    split: str = "test",
    speech_model: str | None = None,
    by_language: bool = False,
    call_share: float = 0.5,
    seed: int = 0,
    cache: PathLike | None = None,
    jobs: int | None = None,
    **filters: Any,
) -> FewShot:
    """Train on the digital train split and the calls of k training sources per label; score the calls of `split`.

    Each episode draws other sources. Within an episode, a larger support holds the smaller ones, and every
    feature set gets the same. Balanced accuracy is at the model's own threshold, 0. Options are as for `train`.
    """
    kinds, shots = list(dict.fromkeys(listed(features))), sorted(set(listed(shots)))
    for kind in kinds or [""]:
        require_choice("features", kind, [name for name in KINDS if name != "lfcc"])
    if not shots or any(not isinstance(k, int | np.integer) or k < 0 for k in shots):
        raise UsageError(f"shots is {shots}; use whole numbers from 0, such as 0, 1 and 5")
    require_choice("split", split, ("dev", "test"))
    require_positive("episodes", episodes)
    check_share(call_share)
    scored = load(release, "call", split, sample_rate=RATE, columns=COLUMNS, **filters)
    n_spoof, n_bonafide = (int((scored.metadata["label"] == label).sum()) for label in LABELS)
    if not (n_spoof and n_bonafide):
        raise UsageError(f"the {split} calls have one label only; loosen the filters, or score another split")
    pool = training_pool(release, RATE, None, filters)
    digital, calls = (
        side.take(~side.metadata["group_id"].isin(scored.metadata["group_id"])) for side in (pool.digital, pool.calls)
    )
    if not (len(digital) and len(calls)):
        raise UsageError("few-shot episodes need a train split with digital rows and calls; record some of it")
    offered = calls.metadata
    supports = list(_supports(offered, shots, episodes, seed))

    lines, extracted = [], {}
    for kind in kinds:
        chosen = Features.named(kind.removesuffix("-stable"), speech_model)
        if chosen not in extracted:
            extracted[chosen] = [
                extract(side, chosen, cache=None if cache is None else Path(cache), jobs=jobs)
                for side in (digital, calls, scored)
            ]
        base, candidates, queries = extracted[chosen]
        asked = np.concatenate(queries.values)
        columns = stable_columns(base, candidates) if kind == "prosody-stable" else None
        for k, episode_seed, sources in progress(f"Episodes ({kind})", len(supports), "episode", supports):
            support = candidates.where(offered["source_id"].isin(sources).to_numpy())
            weights = domain_weights(len(base.labels), len(support.labels), call_share)
            detector = fit(chosen, base + support, weights, columns=columns, by_language=by_language)
            scores = detector.score_rows(asked, queries.languages)
            spoof, bonafide = scores[queries.labels == 0], scores[queries.labels == 1]
            accuracy = (np.mean(bonafide >= 0) + np.mean(spoof < 0)) / 2
            lines.append((kind, k, episode_seed, eer(bonafide, spoof), accuracy, " ".join(sources)))

    table = pd.DataFrame(lines, columns=list(EPISODE_COLUMNS))
    spread = {name: tuple(name.rsplit("_", 1)) for name in CURVE_COLUMNS[3:]}
    curve = table.groupby(["features", "shots"], sort=False).agg(episodes=("seed", "size"), **spread).reset_index()
    simulated = bool(scored.recipe.get("simulated"))
    return FewShot(episodes=table, curve=curve, n_bonafide=n_bonafide, n_spoof=n_spoof, simulated=simulated)


def _supports(calls: pd.DataFrame, shots: list[int], episodes: int, seed: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each episode's k, seed and support sources. With no support there is nothing to draw, so k = 0 runs once."""
    sources = {label: calls["source_id"][calls["label"] == label].unique() for label in LABELS}
    for label, own in sources.items():
        if len(own) < shots[-1]:
            problem = f"the train split has calls of {count(len(own), f'{label} source')} outside the scored groups"
            raise UsageError(f"{shots[-1]} shots are too many: {problem}; ask for fewer")
    for k, episode_seed in product(shots, range(seed, seed + episodes)):
        if k or episode_seed == seed:
            drawn = (
                sorted((digest(episode_seed, source, "support"), source) for source in own) for own in sources.values()
            )
            yield k, episode_seed, [source for order in drawn for _, source in order[:k]]
