"""How detectors' errors move with the loss of quality. These figures describe; they do not explain."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from ..metrics import eer
from .meters import Loss

CAVEAT = (
    "These figures describe and do not explain: the losses move together, conditions share their sources and phones, "
    "and a correlation shows no cause."
)
FEWEST_CONDITIONS = 3
BANDS = 4
COUNTED_EER = ["eer", "n_bonafide", "n_spoof"]


def condition_eers(rows: pd.DataFrame, scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Each system's EER in each condition, and its rise over the digital EER of that condition's sources."""
    is_call = (rows["domain"] == "call").to_numpy()
    is_bonafide = (rows["label"] == "bonafide").to_numpy()
    sources = pd.factorize(rows["source_id"])[0]
    records = []
    for condition, calls in rows.groupby("condition").indices.items():
        digital = ~is_call & np.isin(sources, sources[calls])
        for system, values in scores.items():
            before = counted_eer(values[digital], is_bonafide[digital])[0]
            after = counted_eer(values[calls], is_bonafide[calls])
            records.append((system, condition, *after, before, after[0] - before))
    table = pd.DataFrame(records, columns=["system", "condition", *COUNTED_EER, "eer_digital", "eer_rise"])
    return table.sort_values("system", kind="stable", ignore_index=True)


def correlations(conditions: pd.DataFrame, eers: pd.DataFrame, losses: Sequence[Loss]) -> pd.DataFrame:
    """Spearman's rho across conditions. It is positive where the EER rises with the loss."""
    changes = conditions.set_index("condition")
    records = []
    for system, part in eers.groupby("system"):
        rise = part.set_index("condition")[rise_column(part)]
        for loss in losses:
            rho, pairs = spearman(loss.sign * changes[f"{loss.column}_change"], rise)
            records.append((system, loss.metric, loss.column, rho, pairs))
    return pd.DataFrame(records, columns=["system", "metric", "measure", "spearman", "n_conditions"])


def rise_column(eers: pd.DataFrame) -> str:
    """With no digital scores, the EER of calls stands in: it ranks conditions that share their sources alike."""
    return "eer_rise" if eers["eer_rise"].notna().any() else "eer"


def spearman(first: pd.Series, second: pd.Series) -> tuple[float, int]:
    """Rho with mean ranks for ties, and the number of complete pairs. NaN if they are too few or do not vary."""
    # Equal rates that were reached by different sums must tie.
    pairs = pd.concat([first, second], axis=1, ignore_index=True).dropna().round(12)
    return float(pairs.corr("spearman", FEWEST_CONDITIONS).iat[0, 1]), len(pairs)


def eer_by_loss(recordings: pd.DataFrame, scores: Mapping[str, np.ndarray], losses: Sequence[Loss]) -> pd.DataFrame:
    """The EER of the calls in each quarter of each loss, least first. Equal losses share a band."""
    is_bonafide = (recordings["label"] == "bonafide").to_numpy()
    records = []
    for loss in losses:
        lost = loss.sign * recordings[f"{loss.column}_change"].to_numpy()
        edges = [-np.inf, *np.nanquantile(lost, np.arange(1, BANDS + 1) / BANDS, method="inverted_cdf")]
        for band, (low, high) in enumerate(pairwise(np.unique(edges)), 1):
            inside = (lost > low) & (lost <= high)
            for system, values in scores.items():
                counted = counted_eer(values[inside], is_bonafide[inside])
                records.append((system, loss.metric, loss.column, band, lost[inside].min(), high, *counted))
    return pd.DataFrame(records, columns=["system", "metric", "measure", "band", "loss_from", "loss_to", *COUNTED_EER])


def counted_eer(scores: np.ndarray, is_bonafide: np.ndarray) -> tuple[float, int, int]:
    bonafide, spoof = (scores[np.isfinite(scores) & side] for side in (is_bonafide, ~is_bonafide))
    return eer(bonafide, spoof) if len(bonafide) and len(spoof) else np.nan, len(bonafide), len(spoof)
