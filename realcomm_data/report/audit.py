"""The curator's page: findings, coverage, and the doubtful cases to look at and listen to."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..audio.decode import RATE, encode, mix_down, to_float
from ..audit.checks import Audit
from ..audit.hearing import row_clips
from ..audit.shortcuts import shortcut_summary
from ..files import PathLike
from ..findings import Finding, errors
from ..listening.clips import Cut, cut_clips
from ..schema import CONFIGURATIONS, SPLITS
from .figures import colour, drawing, heat_map, legend, shortened
from .page import write_page

HEARD = ("pair-doubtful", "leak-suspected", "pair-mismatch", "pair-truncated", "leak-audio")
MOST_CASES, MOST_SECONDS = 40, 15


def write_audit(audit: Audit, path: PathLike) -> None:
    """One offline page. It holds audio and file names, so it is for the curator and not for a release."""
    kinds = [[finding for finding in audit.findings if finding.code == code] for code in HEARD]
    audible = [finding for turn in zip_longest(*kinds) for finding in turn if finding]
    shown = sorted(audible[:MOST_CASES], key=lambda finding: HEARD.index(finding.code))
    pairs = audit.pairs
    write_page(
        Path(path),
        "audit.html",
        audit=audit,
        errors=len(errors(audit.findings)),
        pairs=pairs,
        doubtful=int((pairs["pair_status"] == "doubtful").sum()),
        cases=[case for finding in shown for case in _case(finding, audit.rows)],
        not_shown=len(audible) - len(shown),
        coverage=_coverage(audit.coverage) if len(audit.coverage) else None,
        scores=_scores(audit.rows) if pairs["match_score"].notna().any() else None,
        shortcuts=shortcut_summary(audit.shortcuts),
    )


def _case(finding: Finding, rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    chosen = rows[rows["id"].isin(finding.ids[:3]) & (rows["fault"] == "")].drop_duplicates("id")
    chosen = chosen.sort_values("id", key=lambda ids: ids.map(finding.ids.index))
    clips = {}
    for row, cut in zip(chosen.itertuples(), cut_clips(row_clips(chosen, is_call=True), RATE), strict=True):
        if isinstance(cut, Cut):
            samples = cut.samples[:, int(row.channel)] if row.channel.isdigit() else mix_down(cut.samples)[0]
            label = f"call, {row.split}" if row.domain == "call" else f"{row.id}, {row.split}"
            clips[label] = samples[: MOST_SECONDS * RATE]
    if len(clips) > 1:
        players = {label: encode(samples) for label, samples in clips.items()}
        yield {"finding": finding, "figure": _spectrograms(clips), "players": players}


def _spectrograms(clips: dict[str, np.ndarray]) -> Any:
    with drawing(11, 2.1, 1, len(clips), sharex=True, sharey=True) as (figure, axes):
        for panel, (label, samples) in zip(axes, clips.items(), strict=True):
            frames = np.lib.stride_tricks.sliding_window_view(np.pad(to_float(samples), 320), 640)[::160]
            levels = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(640))[:, :160]) + 1e-6)
            look = {"cmap": "magma", "vmin": levels.max() - 65, "origin": "lower", "aspect": "auto"}
            panel.imshow(levels.T, extent=(0, len(samples) / RATE, 0, 4), interpolation="none", **look)
            panel.set(title=shortened(label), xlabel="s", xlim=(0, max(map(len, clips.values())) / RATE))
            panel.grid(False)
        axes[0].set_ylabel("kHz")
    return figure


def _coverage(grid: pd.DataFrame) -> Any:
    states = (
        grid["configuration"].str.removeprefix("ota_") + "\n" + grid["denoising"].replace("not_available", "no switch")
    )
    splits = [split for split in SPLITS if split in set(grid["split"])] or sorted(set(grid["split"]))
    grid = grid.assign(state=states, share=100 * grid["calls"] / (grid["calls"] + grid["missing"]))
    tables = [
        grid[grid["split"] == split]
        .pivot(index="route", columns="state", values="share")
        .reindex(columns=sorted(set(states)))
        for split in splits
    ]
    heights = [len(table) for table in tables]
    with drawing(11, 0.26 * sum(heights) + 0.8 * len(tables), len(tables), squeeze=False, height_ratios=heights) as (
        figure,
        axes,
    ):
        for panel, split, table in zip(axes[:, 0], splits, tables, strict=True):
            heat_map(panel, table, 50, 105, ".0f", "RdYlBu")
            panel.set_xticks(np.arange(table.shape[1]) + 0.5, table.columns)
            panel.set_title(split)
    return figure


def _scores(rows: pd.DataFrame) -> Any:
    with drawing(11, 2.6) as (figure, axes):
        for index, name in enumerate(CONFIGURATIONS):
            scores = rows["match_score"][rows["configuration"] == name].dropna()
            axes.hist(scores, np.linspace(0, 1, 51), color=colour(index), alpha=0.6, label=name)
        axes.set(xlabel="match score", ylabel="calls", xlim=(0, 1))
        legend(figure, *axes.get_legend_handles_labels())
    return figure
