"""Judging whether each call is a whole recording of its source.

No single threshold serves: a harsh room scores like a clone of the same sentence on a wire. So a call is
also held against its rivals and against the other calls of its condition.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..findings import Finding, row_finding, some
from ..metrics import fisher

CHANCE, WEAK = 0.15, 0.23
MARGIN = 0.05
FAR_BELOW_CONDITION, BELOW_CONDITION, PEERS = 0.33, 0.55, 5
WHOLE = 0.8
SURPLUS_S = 10
LISTEN = "listen to it, then set review to keep or drop"


def judge_pairs(calls: pd.DataFrame, sources: pd.DataFrame) -> tuple[pd.Series, list[Finding]]:
    """Each call's pair_status (matched, doubtful, kept, wrong, or empty if unheard), and the findings."""
    score = calls["match_score"]
    by_condition = score.where(score >= WEAK).groupby(calls["condition"])
    source_s = dict(zip(sources["source_id"], sources["duration_s"], strict=True))
    calls = calls.assign(
        usual=by_condition.transform("median").where(by_condition.transform("count") >= PEERS, 0.0),
        surplus_s=calls["duration_s"] - calls["source_id"].map(source_s).astype(float),
    )
    plain = (score >= (BELOW_CONDITION * calls["usual"]).clip(lower=WEAK)) & (calls["heard_share"] >= WHOLE)
    plain &= ~calls["rivals"].astype(bool) & calls["speed"].isna() & (calls["surplus_s"] <= SURPLUS_S)
    status = pd.Series("matched", calls.index, object).where(score.notna(), "")
    findings = []
    for call in calls[score.notna() & ~plain].itertuples():
        code, problem, rival = _verdict(call)
        if not code:
            continue
        # A person's ear outranks a weak score, but not a clearly better source.
        if call.review == "keep" and not (code == "pair-mismatch" and rival):
            status[call.Index] = "kept"
            continue
        doubtful = code == "pair-doubtful"
        status[call.Index] = "doubtful" if doubtful else "wrong"
        name = call.path or "its audio"
        findings.append(row_finding(call, code, f"{name} {problem}", "warning" if doubtful else "error", rival))
    return status, findings


def uneven_losses(calls: pd.DataFrame) -> Iterator[Finding]:
    """Conditions in which one label's calls are `lost` (doubted, wrong or dropped) more often than the other's."""
    for condition, rows in calls[calls["condition"].isin(calls["condition"][calls["lost"]])].groupby("condition"):
        tally = rows.groupby("label")["lost"].agg(["sum", "size"])
        if set(tally.index) != {"bonafide", "spoof"}:
            continue
        if fisher(*tally["sum"].tolist(), *tally["size"].tolist()) < 0.05:
            counts = some(f"{lost} of {size} {label}" for label, lost, size in tally.itertuples())
            message = f"{condition}: {counts} calls are doubted or dropped, which may bias its EER; record them again"
            yield Finding("pair-imbalance", message, "warning", ids=tuple(rows["id"][rows["lost"]]))


def _verdict(call: Any) -> tuple[str, str, tuple[str, ...]]:
    score, source = call.match_score, call.source_id
    rival, rival_score = max(call.rivals or [("", 0.0)], key=lambda other: other[1])
    if rival_score >= max(WEAK, score + MARGIN):
        problem = f"is {rival} (match {rival_score:.2f}), not {source} ({score:.2f}); correct source_id or path"
        return "pair-mismatch", problem, (rival,)
    if pd.notna(call.speed):
        true_rate = call.original_sample_rate / call.speed
        problem = (
            f"holds {source} at {call.speed:.3g} times its speed: its header says {call.original_sample_rate:.0f} Hz"
        )
        return "pair-mismatch", f"{problem}, but the sample rate is {true_rate:.0f} Hz; correct the header", ()
    # The score of the part that is there tells a part of the right source from a chance likeness.
    if call.heard_share < WHOLE and score >= 0.6 * CHANCE and score / max(call.heard_share, 0.2) >= 1.25 * WEAK:
        where = f", from {-call.offset_s:.1f} s on" if call.offset_s < -0.5 else ""
        problem = f"holds only {call.heard_share:.0%} of {source}{where}; cut or record it again"
        return "pair-truncated", problem, ()
    if score < max(CHANCE, FAR_BELOW_CONDITION * call.usual):
        problem = f"is not {source} (match {score:.2f}) or any other source, only noise or other speech; "
        return "pair-mismatch", problem + "correct the path, or record it again", ()
    if rival_score >= max(WEAK, score):
        return (
            "pair-doubtful",
            f"fits {rival} ({rival_score:.2f}) as well as {source} ({score:.2f}); {LISTEN}",
            (rival,),
        )
    if score < max(WEAK, BELOW_CONDITION * call.usual) or call.heard_share < WHOLE:
        usual = f", where {call.usual:.2f} is usual in its condition" if call.usual else ""
        return "pair-doubtful", f"matches {source} only weakly ({score:.2f}{usual}); {LISTEN}", ()
    if call.surplus_s > SURPLUS_S:
        problem = f"is {call.surplus_s:.0f} s longer than {source} and may hold other speech; give start and end, or "
        return "pair-doubtful", problem + LISTEN, ()
    return "", "", ()
