"""`train`: a reference detector that needs only a CPU."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arguments import require_choice, require_positive
from ..audio.decode import RATE
from ..benchmark.leaks import MARK_LENGTH
from ..files import PathLike
from ..findings import Result, UsageError
from ..release.selection import Fold
from ..release.window import Window
from .features import Features, extract, stable_columns
from .fit import COMPONENTS, domain_weights, fit
from .mixture import SETTINGS, Mixture, Transform, check_share
from .model import ReferenceDetector, check_model_path
from .pool import training_pool

# Drawn evenly from the clips. It bounds time and memory, whatever the size of the data.
MOST_FRAMES = 100_000


@dataclass(kw_only=True)
class Trained(Result):
    detector: ReferenceDetector
    path: Path | None


def train(
    release: PathLike,
    out: PathLike | None = None,
    *,
    setting: str = "F",
    features: str = "lfcc",
    speech_model: str | None = None,
    by_language: bool = False,
    components: int = COMPONENTS,
    digital: Any = None,
    augment: Transform | None = None,
    usual_augment: Transform | None = None,
    call_share: float = 0.5,
    draws: int = 4,
    fold: Fold | None = None,
    seed: int = 0,
    cache: PathLike | None = None,
    jobs: int | None = None,
    **filters: Any,
) -> Trained:
    """Fit a detector to a `mixture` of the train split, or of a fold's train side, and write it to `out`.

    features: "lfcc" (with two Gaussian mixtures of up to `components`), or with logistic regression "prosody",
        "prosody-stable" (those with Cohen's d under 0.5) or "embedding" (from `speech_model`).
    by_language: standardise features with each language's own training mean and deviation.
    call_share: the calls' share of the training weight in T and A+T.
    draws: augmented versions of each digital clip.
    cache: a folder that keeps prosodic features and embeddings between runs.
    """
    seed = int(seed)
    require_choice("setting", setting, SETTINGS)
    require_positive("components", components)
    require_positive("draws", draws)
    check_share(call_share)
    chosen = Features.named(features, speech_model)
    if speech_model and not chosen.speech_model:
        raise UsageError(f'a speech model goes with the features "embedding", not "{features}"')
    path = None if out is None else Path(out)
    if path:
        check_model_path(path)
    pool = training_pool(release, RATE, fold, filters)
    draws = draws if "A" in setting or usual_augment else 1
    data = Mixture(pool, setting, Window(seed=seed), digital, augment, usual_augment, draws=draws)
    options: dict[str, Any] = {"seed": seed, "cache": None if cache is None else Path(cache), "jobs": jobs}

    columns = None
    if features == "prosody-stable":
        if not (len(pool.digital) and len(pool.calls)):
            raise UsageError('"prosody-stable" compares training calls with their sources, and there are none')
        columns = stable_columns(*(extract(side, chosen, **options) for side in (pool.digital, pool.calls)))
    weights = domain_weights(data.n_digital, data.n_calls, call_share)
    most_rows = np.ceil(MOST_FRAMES * weights).astype(int)
    examples = extract(data, chosen, most_rows=most_rows, **options)
    training = {
        "setting": setting,
        "fold": None if fold is None else str(fold[1]),
        "seed": seed,
        "n_digital": int(data.n_digital // draws),
        "draws": int(draws),
        "n_calls": data.n_calls,
        "call_share": float(call_share) if data.n_calls else 0.0,
    }
    # Fitting is the peak of memory, and needs none of the release's metadata.
    del pool, data
    pa.default_memory_pool().release_unused()
    detector = fit(
        chosen, examples, weights, columns=columns, by_language=by_language, components=components, seed=seed
    )

    if features.startswith("prosody"):
        from ..analysis.prosody import FEATURES

        detector.names = [list(FEATURES)[column] for column in detector.scaler.columns]
    detector.trained_on = sorted({digest[:MARK_LENGTH] for digest in examples.digests})
    detector.training = training
    if path:
        detector.save(path)
    return Trained(detector=detector, path=path)
