"""Assigning groups of sources to train, dev and test."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..findings import Finding, Result, row_finding, some
from ..randomness import digest
from ..schema import SPLITS
from .conditions import ring_routes
from .groups import Groups
from .read import Corpus
from .saved_splits import NAME as SAVED

ANYWHERE = frozenset(SPLITS)
RATIO_TOLERANCE = 0.05


class Twin(NamedTuple):
    """Two sources that sound like one recording."""

    first: str
    second: str
    certain: bool


class Rule(NamedTuple):
    """Why a source may only be in some splits."""

    source: str
    allowed: frozenset[str]
    reason: str
    call: Any = None


@dataclass(kw_only=True)
class Assignment(Result):
    """`sources` has source_id, group_id and split. The split is empty where a conflict leaves it open."""

    sources: pd.DataFrame


def assign(corpus: Corpus, twins: Sequence[Twin] = (), reassign: bool = False) -> Assignment:
    sources = corpus.sources.drop_duplicates("source_id")
    sources = sources[sources["source_id"] != ""].sort_values("source_id")
    saved = {} if reassign else corpus.saved_splits
    findings, rules = list(_disagreements(sources, saved)), _rules(corpus, sources, saved)
    groups = _linked(corpus, twins, rules)
    members = {group: names for group, names in groups.members().items() if group}

    given = {rule.source: min(rule.allowed) for own in rules.values() for rule in own if rule.call is None}
    steering = _ring_steering(corpus)
    choices = {}
    for group, names in members.items():
        own = [rule for name in names for rule in rules[name]]
        if allowed := ANYWHERE.intersection(*(rule.allowed for rule in own)):
            choices[group] = allowed.intersection(*(steering.get(name, ANYWHERE) for name in names)) or allowed
        else:
            findings.append(_conflict(own, groups))

    ratios = np.array([corpus.recipe["split"]["ratios"][split] for split in SPLITS])
    ratios = ratios / ratios.sum()
    placed = _place(sources, members, choices, ratios, corpus.recipe["split"]["seed"])
    splits = {name: placed.get(group) or given.get(name, "") for group, names in members.items() for name in names}
    if len(choices) == len(members) and not given.keys() >= splits.keys():
        findings += _balance_findings(corpus, groups, members, splits, ratios)
    table = {
        "source_id": list(splits),
        "group_id": [groups.of(name) for name in splits],
        "split": list(splits.values()),
    }
    return Assignment(sources=pd.DataFrame(table, dtype=object), findings=findings)


def _disagreements(sources: pd.DataFrame, saved: dict[str, str]) -> Iterator[Finding]:
    for row in sources[sources["split"].isin(SPLITS)].itertuples():
        if saved.get(row.source_id, row.split) != row.split:
            problem = f'split is "{row.split}", but {SAVED} has {row.source_id} in {saved[row.source_id]}; '
            yield row_finding(row, "split-changed", problem + "change it back, or run `realcomm split --reassign`")


def _rules(corpus: Corpus, sources: pd.DataFrame, saved: dict[str, str]) -> dict[str, list[Rule]]:
    rules = defaultdict(list)
    for row in sources[["source_id", "split", "table", "row"]].itertuples():
        split, place = (row.split, f"{row.table} row {row.row}") if row.split in SPLITS else (saved.get(row[1]), SAVED)
        if split:
            rules[row.source_id].append(Rule(row.source_id, frozenset([split]), f"is in {split} ({place})"))
    calls = corpus.calls[["source_id", "caller", "receiver", "route", "path", "table", "row"]]
    for key, allowed, words in (
        ("test_only", {"test"}, "only in test"),
        ("never_test", {"train", "dev"}, "never in test"),
    ):
        for device in corpus.recipe["split"][key]:
            used = calls[(calls["caller"] == device) | (calls["receiver"] == device)]
            for call in used.drop_duplicates("source_id").itertuples():
                reason = f"has a call on {call.route} ({call.table} row {call.row}), and {device} is {words}"
                rules[call.source_id].append(Rule(call.source_id, frozenset(allowed), reason, call))
    return rules


def _linked(corpus: Corpus, twins: Sequence[Twin], rules: dict[str, list[Rule]]) -> Groups:
    groups = Groups(corpus)
    for twin in twins:
        if twin.certain:
            groups.link(twin[:2], ("sound", f"{twin.first} {twin.second}"))
    allowed = {
        group: ANYWHERE.intersection(*(rule.allowed for name in names for rule in rules[name]))
        for group, names in groups.members().items()
    }
    # A mere suspicion keeps two sources together wherever that is free, and never causes a conflict.
    for twin in twins:
        if both := allowed[groups.of(twin.first)] & allowed[groups.of(twin.second)]:
            groups.link(twin[:2], ("sound", f"{twin.first} {twin.second}"))
            allowed[groups.of(twin.first)] = both
    return groups


def _ring_steering(corpus: Corpus) -> dict[str, frozenset[str]]:
    homes = defaultdict(set)
    for split, ring in corpus.recipe["rings"].items():
        for caller, receiver in ring_routes(ring):
            homes[f"{caller}->{receiver}"].add(split)
    steering: dict[str, frozenset[str]] = {}
    for source, route in set(zip(corpus.calls["source_id"], corpus.calls["route"], strict=True)):
        steering[source] = steering.get(source, ANYWHERE) & homes.get(route, ANYWHERE)
    return steering


def _conflict(rules: list[Rule], groups: Groups) -> Finding:
    one_of_each: dict[frozenset[str], Rule] = {}
    for rule in sorted(rules, key=lambda rule: rule.call is not None):
        one_of_each.setdefault(rule.allowed, rule)
    first, second = next((a, b) for a, b in combinations(one_of_each.values(), 2) if not a.allowed & b.allowed)
    first = next((r for r in rules if r.source == second.source and not r.allowed & second.allowed), first)
    steps = groups.chain(first.source, second.source)
    words = [
        "sounds the same as" if column == "sound" else f'shares {column} "{value}" with' for (column, value), _ in steps
    ]
    chain = ", which ".join(f"{how} {source}" for how, (_, source) in zip(words, steps, strict=True))
    message = f"{first.source} {first.reason}. It {f'{chain}, which' if steps else 'also'} {second.reason}. "
    message += "No split suits both: set review to drop for one of these rows, or move one with `split --reassign`"
    calls = [rule.call for rule in (first, second) if rule.call]
    code = "leak-device" if calls else "leak-audio" if any(link[0] == "sound" for link, _ in steps) else "leak-group"
    ids = (first.source, *(source for _, source in steps))
    table, row = (calls[0].table, int(calls[0].row)) if calls else (None, None)
    return Finding(code, message, table=table, row=row, ids=ids, paths=tuple(call.path for call in calls))


def _place(
    sources: pd.DataFrame,
    members: dict[str, list[str]],
    choices: dict[str, frozenset[str]],
    ratios: np.ndarray,
    seed: int,
) -> dict[str, str]:
    """Largest groups first, each where it brings its strata closest to their targets."""
    codes = sources.groupby(["label", "language", "generator"]).ngroup().to_numpy(int)
    stratum, sizes = dict(zip(sources["source_id"], codes, strict=True)), np.bincount(codes)
    room = _targets(sizes, ratios)
    placed: dict[str, int] = {}
    options = {group: [i for i, split in enumerate(SPLITS) if split in allowed] for group, allowed in choices.items()}
    options = {group: [i for i in indices if ratios[i]] or indices for group, indices in options.items()}
    for group in sorted(
        options, key=lambda g: (len(options[g]) > 1, -len(members[g]), len(options[g]), digest(seed, g))
    ):
        counts = np.bincount([stratum[name] for name in members[group]], minlength=len(sizes))
        costs = (counts * (counts - 2 * room)).sum(axis=1) / np.maximum(ratios, 1e-9)
        placed[group] = min(options[group], key=costs.__getitem__)
        room[placed[group]] -= counts
    for empty in sorted(set(np.flatnonzero(ratios)) - set(placed.values()), reverse=True):
        tenants = np.bincount(list(placed.values()), minlength=len(SPLITS))
        if movable := [group for group in placed if empty in options[group] and tenants[placed[group]] > 1]:
            placed[min(movable, key=lambda group: len(members[group]))] = int(empty)
    return {group: SPLITS[index] for group, index in placed.items()}


def _targets(sizes: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Whole numbers for each split and stratum. Rounding errors carry over, so the totals are exact too."""
    targets, carried = np.zeros((len(ratios), len(sizes))), np.zeros(len(ratios))
    for stratum, size in enumerate(sizes):
        whole = np.floor(size * ratios + 1e-9)
        carried += size * ratios - whole
        for _ in range(size - int(whole.sum())):
            whole[owed := carried.argmax()] += 1
            carried[owed] -= 1
        targets[:, stratum] = whole
    return targets


def _balance_findings(
    corpus: Corpus, groups: Groups, members: dict[str, list[str]], splits: dict[str, str], ratios: np.ndarray
) -> Iterator[Finding]:
    shares = np.array([list(splits.values()).count(split) for split in SPLITS]) / len(splits)
    largest = max(members.values(), key=len)
    cause = ""
    if len(largest) > max(1, RATIO_TOLERANCE * len(splits)):
        column = groups.main_link(largest)
        cause = f"One group holds {len(largest):,} of the {len(splits):,} sources, linked mostly by {column}."
        if column != "sound":
            rest = ", ".join(f'"{other}"' for other in corpus.recipe["split"]["group_by"] if other != column)
            cause += f" To let {column} cross splits, put under [split] in recipe.toml: group_by = [{rest}]"
    if empty := [split for split, share, ratio in zip(SPLITS, shares, ratios, strict=True) if ratio and not share]:
        cause = (
            cause or "Add sources, give each one a split in a `split` column, or change [split] ratios in recipe.toml"
        )
        yield Finding("split-empty", f"no group of sources is left for {some(empty)}. {cause}")
    elif cause and np.abs(shares - ratios).max() > RATIO_TOLERANCE:
        got, wanted = ("/".join(f"{100 * share:.0f}" for share in values) for values in (shares, ratios))
        yield Finding("split-ratios", f"the splits are {got}%, not {wanted}%. {cause}", "warning")
