"""What is fitted on dev, thresholds and fusion, and the decisions that follow on the reported split."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..findings import DataError
from ..metrics import eer_threshold, mcnemar
from .slices import ordered

FUSED = "fusion"
OWN_EER = "own EER point"
ALWAYS = ("always bonafide", "always spoof")
RATES = ["accuracy", "balanced_accuracy", "recall_bonafide", "recall_spoof", "f1_spoof", "f1_bonafide"]


@dataclass(frozen=True)
class Scored:
    """Trials, and beside them a column of scores for each system, with NaN in a domain that it did not score."""

    trials: pd.DataFrame
    scores: pd.DataFrame

    def take(self, mask: np.ndarray) -> "Scored":
        return Scored(self.trials[mask].reset_index(drop=True), self.scores[mask].reset_index(drop=True))

    def parts(self) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
        """System, domain, scores and which are bona fide, wherever both classes are scored."""
        for system, column in self.scores.items():
            for domain in ordered(self.trials["domain"].unique()):
                rows = (self.trials["domain"] == domain) & column.notna()
                is_bonafide = (self.trials["label"][rows] == "bonafide").to_numpy()
                if is_bonafide.any() and not is_bonafide.all():
                    yield system, domain, column[rows].to_numpy(), is_bonafide


Thresholds = dict[tuple[str, str], tuple[float, str]]  # (system, domain): the threshold and where it was fixed


def fix_thresholds(reported: Scored, dev: Scored, given: Mapping[str, float]) -> Thresholds:
    """At the EER on dev in the same domain, or else in another one that dev has."""
    on_dev: dict[str, dict[str, float]] = {}
    for system, domain, scores, is_bonafide in dev.parts():
        on_dev.setdefault(system, {})[domain] = eer_threshold(scores[is_bonafide], scores[~is_bonafide])
    thresholds: Thresholds = {}
    for system, domain, _, _ in reported.parts():
        if system in given:
            thresholds[system, domain] = given[system], "given"
        elif system in on_dev:
            source = domain if domain in on_dev[system] else next(iter(on_dev[system]))
            thresholds[system, domain] = on_dev[system][source], "dev" if source == domain else f"dev {source}"
    return thresholds


def decision_table(reported: Scored, thresholds: Thresholds) -> pd.DataFrame:
    """Each system at its threshold, and the two detectors that always give the same answer."""
    rows, trivial = [], {}
    for system, domain, scores, is_bonafide in reported.parts():
        if (system, domain) in thresholds:
            threshold, origin = thresholds[system, domain]
            rows.append([system, domain, threshold, origin, *_rates(scores >= threshold, is_bonafide)])
            for name, answer in zip(ALWAYS, (True, False), strict=True):
                trivial[name, domain] = [name, domain, np.nan, None, *_rates(np.full(len(scores), answer), is_bonafide)]
    table = pd.DataFrame([*rows, *trivial.values()], columns=["system", "domain", "threshold", "fixed_on", *RATES])
    return table.sort_values("domain", key=lambda d: d.map(ordered(d.unique()).index), kind="stable", ignore_index=True)


def mcnemar_table(reported: Scored, thresholds: Thresholds, baselines: Mapping[str, str]) -> pd.DataFrame:
    """One vote for each source, since its calls are not independent: corrected if fewer of them are wrong."""
    parts = {(system, domain): rest for system, domain, *rest in reported.parts()}
    rows = []
    for system, domain in parts:
        pair = [(baselines.get(system, ""), domain), (system, domain)]
        if pair[0] not in parts:
            continue
        # Without dev scores for both, both stand at their own EER, so that neither is favoured.
        fixed = all(key in thresholds for key in pair)
        sources = pd.factorize(reported.trials["source_id"][reported.trials["domain"] == domain])[0]
        wrong = []
        for key in pair:
            scores, is_bonafide = parts[key]
            threshold = thresholds[key][0] if fixed else eer_threshold(scores[is_bonafide], scores[~is_bonafide])
            wrong.append(np.bincount(sources, (scores >= threshold) != is_bonafide))
        votes = int((wrong[1] < wrong[0]).sum()), int((wrong[1] > wrong[0]).sum())
        origin = thresholds[pair[1]][1] if fixed else OWN_EER
        rows.append([system, pair[0][0], domain, origin, len(wrong[0]), *votes, mcnemar(*votes)])
    columns = ["system", "baseline", "domain", "fixed_on", "n_sources", "corrected", "introduced", "p"]
    return pd.DataFrame(rows, columns=columns)


def fuse(scored: Scored, reported: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Log-likelihood ratios from a logistic regression on each domain's dev rows, and its weights."""
    from sklearn.linear_model import LogisticRegression

    trials, values = scored.trials, scored.scores.to_numpy()
    fused, weights = np.full(len(trials), np.nan), []
    complete = ~np.isnan(values).any(axis=1)
    domains = ordered(trials["domain"][reported & complete].unique())
    if not domains:
        raise DataError.of("fusion", "the systems share no scored domain; score the same trials with each")
    for domain in domains:
        rows = complete & (trials["domain"] == domain).to_numpy()
        dev = rows & (trials["split"] == "dev").to_numpy()
        is_bonafide = (trials["label"][dev] == "bonafide").to_numpy()
        if is_bonafide.all() or not is_bonafide.any():
            message = (
                f"fusion is fitted on dev, and the systems share {is_bonafide.sum():,} bona fide and "
                f"{(~is_bonafide).sum():,} spoof dev scores ({domain}); score dev with each system too"
            )
            raise DataError.of("fusion", message)
        centre, spread = values[dev].mean(axis=0), values[dev].std(axis=0)
        spread[spread == 0] = 1
        model = LogisticRegression(class_weight="balanced").fit((values[dev] - centre) / spread, is_bonafide)
        slopes = model.coef_[0] / spread
        offset = model.intercept_[0] - slopes @ centre
        fused[rows] = values[rows] @ slopes + offset
        weights += [[domain, name, slope, offset] for name, slope in zip(scored.scores, slopes, strict=True)]
    return fused, pd.DataFrame(weights, columns=["domain", "system", "weight", "offset"])


def _rates(accepted: np.ndarray, is_bonafide: np.ndarray) -> list[float]:
    right = accepted == is_bonafide
    recalls = [right[is_bonafide].mean(), right[~is_bonafide].mean()]
    hits = [right[~is_bonafide].sum(), right[is_bonafide].sum()]
    return [right.mean(), sum(recalls) / 2, *recalls, *(2 * n / (2 * n + (~right).sum()) for n in hits)]
