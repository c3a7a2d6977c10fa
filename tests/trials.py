"""Simulated trials and scores with RealComm's design and a known EER, for tests and benchmarks."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr

from realcomm_data.benchmark.scorefile import scores_text

RING = ["mate70pro", "samsung", "iphone", "vivo"]
ROUTES = [(RING[i], RING[(i + step) % 4]) for i in range(4) for step in (1, 3)]
# The distance between the classes' means, in standard deviations.
SEPARATION = {"digital": 3.0, "ltm": 1.6, "ota_handset": 0.9, "ota_speakerphone": 0.5}


def conditions():
    """42, of which 36 are matched with denoising off and on."""
    for (caller, receiver), configuration in product(ROUTES, list(SEPARATION)[1:]):
        novelty = "unseen_device" if "vivo" in (caller, receiver) else "seen_route"
        for denoising in ["not_available"] if caller == "samsung" else ["off", "on"]:
            route = f"{caller}->{receiver}"
            yield route, novelty, configuration, denoising, f"{caller}_to_{receiver}-{configuration}-{denoising}"


def make_trials(n_sources=560, split="test", per_group=4, n_conditions=42):
    """A group is one voice, with bona fide and spoof sources."""
    number = np.arange(n_sources)
    sources = pd.DataFrame(
        {
            "source_id": [f"{split}{n:04}" for n in number],
            "group_id": [f"{split}-voice{n // per_group}" for n in number],
            "label": np.where(number % 2, "spoof", "bonafide"),
            "language": np.where(number // per_group % 2, "zh", "en"),
            "generator": [f"tts{n // 2 % 7}" if n % 2 else None for n in number],
            "split": split,
        }
    )
    names = ["route", "route_novelty", "configuration", "denoising", "condition"]
    calls = sources.merge(pd.DataFrame(list(conditions())[:n_conditions], columns=names), how="cross")
    calls = calls.assign(id=calls["source_id"] + "__" + calls["condition"], domain="call")
    return pd.concat([sources.assign(id=sources["source_id"], domain="digital"), calls], ignore_index=True)


def make_scores(trials, seed=0, call_bonus=0.0):
    """Unit variance in each class: a fifth from the voice, two fifths from the source and the rest from the clip."""
    random = np.random.default_rng(seed)
    noise = np.zeros(len(trials))
    for column, share in (("group_id", 0.2), ("source_id", 0.4), ("id", 0.4)):
        codes, names = pd.factorize(trials[column])
        noise += np.sqrt(share) * random.standard_normal(len(names))[codes]
    separation = trials["configuration"].fillna("digital").map(SEPARATION) + call_bonus * (trials["domain"] == "call")
    return pd.Series(noise + np.where(trials["label"] == "spoof", -0.5, 0.5) * separation.to_numpy(), trials["id"])


def true_eer(trials):
    """Of `make_scores`, for these rows' mix of configurations."""
    return float(ndtr(-trials["configuration"].fillna("digital").map(SEPARATION).to_numpy(float) / 2).mean())


def write_scores(path, ids, scores):
    path.parent.mkdir(exist_ok=True)
    path.write_text(scores_text(ids, scores, path.suffix), encoding="utf-8")
