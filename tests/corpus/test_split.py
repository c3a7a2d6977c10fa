import shutil
from pathlib import Path

import pandas as pd
import pytest
from factory import coded, edit_rows, error_codes, read_rows, voice, write_audio, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st

import realcomm_data as rc
from realcomm_data.corpus.conditions import ring_routes
from realcomm_data.corpus.plan import playlist_sources
from realcomm_data.corpus.read import Corpus
from realcomm_data.corpus.split import Twin, assign
from realcomm_data.recipe import corpus_recipe
from realcomm_data.schema import bundled, columns

RECIPE = corpus_recipe(None)


def corpus_of(sources, calls=(), saved=None):
    rows = [{"source_id": f"s{n}", "label": "bonafide", "language": "en", **row} for n, row in enumerate(sources)]
    sources = pd.DataFrame(rows, columns=[*columns("source"), "file"]).astype(object).fillna("")
    calls = [(f"s{n}", route, *route.split("->"), "x.wav") for n, route in calls]
    calls = pd.DataFrame(calls, columns=["source_id", "route", "caller", "receiver", "path"])
    sources, calls = (rows.assign(table="t", row=rows.index + 2, id=rows["source_id"]) for rows in (sources, calls))
    return Corpus(
        folder=Path("/"), recipe=RECIPE, sources=sources, calls=calls, dropped=calls[:0], saved_splits=saved or {}
    )


def splits_of(assignment):
    return dict(zip(assignment.sources["source_id"], assignment.sources["split"], strict=True))


def test_realcomm_s_sources_split_and_are_planned_as_published():
    kinds = [{}] * 7 + [{"label": "spoof", "generator": name} for name in RECIPE["generators"]]
    corpus = corpus_of(
        [kind | {"language": language} for kind in kinds for language in ("en", "zh") for _ in range(100)]
    )
    corpus.saved_splits = splits_of(assign(corpus))
    sources = playlist_sources(corpus)
    assert sources["split"].value_counts().to_dict() == {"train": 1792, "test": 560, "dev": 448}
    shares = sources.groupby(["label", "language", "generator"])["split"].value_counts(normalize=True)
    assert set(shares.round(6).droplevel([0, 1, 2]).items()) == {("train", 0.64), ("dev", 0.16), ("test", 0.2)}
    planned = sources[sources["planned"]].groupby(["split", "label", "language"]).size()
    assert set(planned.droplevel([1, 2]).items()) == {("train", 56), ("dev", 14), ("test", 140)}


def test_a_corpus_shaped_like_seed_tts_eval_splits_by_prompt():
    kinds = [{}] + [{"label": "spoof", "generator": name} for name in RECIPE["generators"][:3]]
    corpus = corpus_of(
        [k | {"prompt_id": f"p{n // 2}", "text": f"Text {n}" + "!" * len(k)} for n in range(100) for k in kinds]
    )
    result = assign(corpus)
    assert result.findings == []
    assert result.sources["group_id"].nunique() == 50
    assert result.sources["split"].value_counts().to_dict() == {"train": 256, "test": 80, "dev": 64}


VALUE = st.sampled_from([""] * 8 + list("abcde"))
SOURCE = st.fixed_dictionaries(
    {
        "speaker_id": VALUE,
        "text": VALUE,
        "prompt_id": VALUE,
        "split": st.sampled_from([""] * 12 + ["train", "dev", "test"]),
    }
)
ROUTE = st.sampled_from(["iphone->vivo", "vivo->samsung", "oppo->iphone", "iphone->samsung", "samsung->mate70pro"])


@settings(max_examples=120)
@given(st.lists(SOURCE, min_size=8, max_size=14), st.lists(st.tuples(st.integers(0, 7), ROUTE), max_size=3), st.data())
def test_no_group_or_held_out_device_crosses_splits(sources, calls, data):
    twins = [Twin(f"s{a}", f"s{a + 1}", True) for a in data.draw(st.lists(st.integers(0, 6), max_size=2))]
    result = assign(corpus := corpus_of(sources, calls), twins)
    split = splits_of(result)
    linked = [(t.first, t.second) for t in twins] + [
        (f"s{i}", f"s{j}")
        for i, a in enumerate(sources)
        for j, b in enumerate(sources)
        if any(a[column] and a[column] == b[column] for column in ("speaker_id", "text", "prompt_id"))
    ]
    clean = all(split.values()) and all(split[a] == split[b] for a, b in linked)
    clean &= all(split[f"s{n}"] == "test" for n, route in calls if "vivo" in route)
    clean &= all(split[f"s{n}"] != "test" for n, route in calls if "oppo" in route)
    assert clean == (not any(code.startswith("leak") for code in error_codes(result)))
    assert all(source["split"] in ("", split[f"s{n}"]) for n, source in enumerate(sources))
    corpus.sources = corpus.sources[::-1]
    assert splits_of(assign(corpus, twins)) == split


def test_a_conflict_shows_its_chain():
    sources = [{"speaker_id": "amy"}, {"speaker_id": "amy", "text": "Hello."}, {"text": "hello"}]
    (finding,) = assign(corpus_of(sources, [(0, "iphone->vivo"), (2, "oppo->iphone")])).findings
    assert (finding.code, sorted(finding.ids)) == ("leak-device", ["s0", "s1", "s2"])
    assert all(word in finding.message for word in ('speaker_id "amy"', 'text "hello"', "vivo", "oppo"))


def test_a_source_stays_with_those_that_it_prompted_and_rings_steer():
    result = assign(
        corpus_of([{}, {"prompt_id": "s0"}, *[{}] * 8], [(0, "samsung->mate70pro"), (2, "iphone->mate70pro")])
    )
    assert [splits_of(result)[name] == "test" for name in ("s0", "s1", "s2")] == [True, True, False]


def test_big_groups_name_their_column():
    (warning,) = assign(corpus_of([{"speaker_id": "amy"}] * 17 + [{}] * 3)).findings
    assert (warning.code, warning.severity) == ("split-ratios", "warning")
    assert 'group_by = ["prompt_id", "prompt_path", "text"]' in warning.message
    assert error_codes(assign(corpus_of([{"speaker_id": "amy"}] * 20))) == ["split-empty"]
    assert assign(corpus_of([{"speaker_id": "amy", "split": "test"}] * 20)).findings == []


def test_saved_splits_hold_until_reassigned(mini, cli):
    (mini / "manifests/calls.csv").unlink()
    rows = edit_rows(mini, "sources", {n: {"split": ""} for n in range(12)})
    before = splits_of(rc.split_corpus(mini, jobs=1))
    for number in range(6):
        write_audio(mini / f"new{number}.wav", voice(100 + number))
    more = [rows[0] | {"source_id": f"a{n}", "path": f"new{n}.wav", "speaker_id": "", "text": ""} for n in range(6)]
    write_rows(mini / "manifests/sources-2.csv", more)
    assert splits_of(rc.split_corpus(mini, jobs=1)).items() > before.items()

    saved, other = (mini / "manifests/splits.csv").read_bytes(), "dev" if before["s00"] == "test" else "test"
    edit_rows(mini, "sources", {0: {"split": other}})
    with pytest.raises(rc.DataError) as caught:
        rc.split_corpus(mini, jobs=1)
    assert "--reassign" in coded(caught.value.findings, "split-changed")[0].message
    assert (mini / "manifests/splits.csv").read_bytes() == saved
    moved = cli("split", mini, "--reassign", "--jobs", 1, "--json").json["moved"]
    assert {"source_id": "s00", "before": before["s00"], "after": other} in moved


def test_twins_share_a_group(mini):
    (mini / "manifests/calls.csv").unlink()
    edit_rows(mini, "sources", {n: {"split": ""} for n in range(12)})
    write_audio(mini / "digital/s11.wav", 0.3 * voice(0, 1.8)[3000:])
    shutil.copy(mini / "digital/s02.wav", mini / "digital/s08.wav")
    groups = rc.split_corpus(mini, jobs=1).sources.set_index("source_id")["group_id"]
    assert (groups["s11"], groups["s08"]) == ("s00", "s02")


def test_the_listed_routes_are_the_recipe_s():
    listed = {(row["split"], row["caller"], row["receiver"]) for row in read_rows(bundled("manifests/routes.csv"))}
    assert listed == {(split, *route) for split, ring in RECIPE["rings"].items() for route in ring_routes(ring)}


def test_saved_splits_that_a_spreadsheet_has_mangled_are_refused(mini):
    edit_rows(mini, "sources", {0: {"source_id": "007"}})
    (mini / "manifests/splits.csv").write_text("source_id,split\n7,train\n,dev\n")
    assert [f.row for f in rc.validate_corpus(mini).findings if f.table == "manifests/splits.csv"] == [2, 3]
