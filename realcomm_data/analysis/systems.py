"""Detectors' scores for the rows of one split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..benchmark.systems import System
from ..benchmark.trials import attach_scores
from ..findings import DataError, Finding
from .detection import counted_eer


def split_scores(
    rows: pd.DataFrame, systems: Sequence[System], split: str
) -> tuple[dict[str, np.ndarray], list[Finding]]:
    """`rows` holds the whole release. Each system's scores come back in the order of the split's rows."""
    in_split = (rows["split"] == split).to_numpy()
    is_call, is_bonafide = (
        rows["domain"].eq("call").to_numpy()[in_split],
        rows["label"].eq("bonafide").to_numpy()[in_split],
    )
    placed, findings = {}, []
    for system in systems:
        placed[system.name] = scores = attach_scores(rows, system.scores, split, system.place)[in_split]
        if np.isnan(scores[is_call]).all():
            raise DataError.of("trial-missing", f"{system.place} scores no call of {split}; score the calls too")
        judged = ~is_call
        if np.isnan(scores[judged]).all():
            judged = is_call
            message = f"{system.name} scores no digital source, so the EER of calls stands in for its rise"
            findings.append(Finding("no-digital-scores", message, "warning"))
        if (rate := counted_eer(scores[judged], is_bonafide[judged])[0]) > 0.5:
            message = f"{system.name} has an EER of {rate:.0%}, worse than chance; check --higher-is"
            findings.append(Finding("polarity", message, "warning"))
    return placed, findings
