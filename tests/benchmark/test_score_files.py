import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trials import write_scores

import realcomm_data as rc
from realcomm_data.benchmark import cells
from realcomm_data.benchmark.keys import read_key
from realcomm_data.benchmark.scorefile import read_scores
from realcomm_data.benchmark.trials import attach_scores

IDS = st.from_regex(r"[A-Za-z0-9_=+-][A-Za-z0-9_.-]{0,8}", fullmatch=True) | st.sampled_from(["007", "7", "NA", "1E5"])
SCORES = st.dictionaries(IDS, st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")

    def save(content, name="scores.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        "u1 0.5\nu2 -1.25\n",
        "u1 - bonafide 0.5\nu2 A07 spoof -1.25",
        "S1 u1 - - bonafide 0.5\nS1 u2 - A07 spoof -1.25",
        "filename\tcm-score\nu1\t0.5\nu2\t-1.25\n",
        "filename cm-score\r\nu1   5e-1\r\n\r\nu2   -1.25  \r\n",
        "Results, final\n\nID;Score\nu1;0,5\nu2;-1,25\n;\n",
        "sep=,\nu1,0.5\nu2,-1.25\n",
        "u1 0,5\nu2 -1,25\n",
        "u1\t0,5\nu2\t-1,25\n",
        ",id,label,score\n0,u1,1,0.5\n1,u2,0,-1.25\n",
        "clip,probability\nu1,0.5\nu2,-1.25\n",
        "# made by a script\nu1 [0.5]\nu2 tensor([-1.25])\n",
        "0.5 u1\n-1.25 u2\n",
        "id score\nu1 0.5\nid score\nu2 -1.25\n",
    ],
)
def test_layouts_give_the_same_scores(saved, text):
    assert read_scores(saved(text)).iloc[:, 0].to_dict() == {"u1": 0.5, "u2": -1.25}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u1 0.1 0.9\nu2 0.8 0.2\n", "2 columns hold numbers .* --column"),
        ("u1 0.5\nu2 nan\nu3 -inf\n", "row 2: 2 scores NaN or infinite: u2, u3"),
        ("u1 0.5\nu2 1\nu1 0.5\n", "row 3: 1 trial listed more than once: u1"),
        ("u1 0.5\nu2 1\nu3\n", 'row 3: "u3" has 1 cell'),
        ("u1,n/a\nu2,1\nu3,2\n", 'row 1: the score is "n/a"'),
        ("id,score\nu1,(0.5)\nu2,1\n", r'row 2: the score is "\(0.5\)"'),
        ('id,score\nu1,"1,234"\nu2,5\n', "decimals or thousands"),
        ("id,score\nu1,0,5\nu2,1,5\n", "3 cells under 2 columns"),
        ("0.5\n0.25\n", "no column of scores"),
        ("id,score\n", "a header and no trial"),
        ("\n", "empty"),
    ],
)
def test_doubtful_files_are_refused(saved, text, message):
    with pytest.raises(rc.DataError, match=message):
        read_scores(saved(text))


def test_naming_columns(saved):
    path = saved("utt,label,CQT,LFCC\nu1,spoof,1,2\n")
    assert read_scores(path, ["lfcc", "CQT"]).loc["u1"].to_dict() == {"LFCC": 2, "CQT": 1}
    with pytest.raises(rc.UsageError, match="did you mean LFCC"):
        read_scores(path, "LFC")
    assert read_scores(saved("u1 0.1 0.9\n"), 3).loc["u1"].item() == 0.9


def test_the_limit_on_rows(saved, monkeypatch):
    monkeypatch.setattr("realcomm_data.tables.MAX_ROWS", 2)
    with pytest.raises(rc.DataError, match="more than 2 rows"):
        read_scores(saved("a 1\nb 2\nc 3\n"))


@given(SCORES, st.sampled_from(["txt", "csv", "tsv"]))
def test_written_scores_come_back_exactly(saved, scores, ending):
    path = saved("", f"written.{ending}")
    write_scores(path, list(scores), list(scores.values()))
    assert read_scores(path).iloc[:, 0].to_dict() == scores


@given(
    SCORES,
    st.sampled_from([" ", "   ", "\t", ",", ", ", ";", "|"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_the_way_a_file_is_saved_changes_nothing(saved, scores, gap, newline, encoding, header):
    lines = [f"id{gap}score"] * header + [f"{name}{gap}{value!r}" for name, value in scores.items()]
    assert read_scores(saved(newline.join(lines).encode(encoding))).iloc[:, 0].to_dict() == scores


@given(st.binary(max_size=60) | st.lists(st.sampled_from([*'u1 .,;\t\n"#-', "id", "score", "spoof"])).map("".join))
def test_any_file_is_read_or_refused_clearly(saved, content):
    with contextlib.suppress(rc.DataError):
        assert read_scores(saved(content)).notna().all(axis=None)
    with contextlib.suppress(rc.DataError):
        assert set(read_key(saved(content))["label"]) <= {"bonafide", "spoof"}


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("S1 u1 - - bonafide\nS2 u2 - A07 spoof\n", ["S1", "S2"]),
        ("S1 u1 alaw ita_tx bonafide bonafide notrim eval\nS2 u2 none - A07 spoof notrim eval\n", ["S1", "S2"]),
        ("S1 u1 F - - - - bonafide bonafide -\nS2 u2 M C01 1 u9 AC1 A07 spoof -\n", ["S1", "S2"]),
        ("filename\tcm-label\nu1\tbonafide\nu2\tspoof\n", ["u1", "u2"]),
        ("file_name,label\n/my data/u1.flac,bona fide\n/my data/u2.flac,FAKE\n", None),
        ("id,label,split,group_id\nu1,real,Test,g\nu2,spoof,eval,\n", ["g", "u2"]),
    ],
)
def test_keys(saved, text, groups):
    key = read_key(saved(text, "key.tsv"))
    assert key[["label", "split"]].to_numpy().tolist() == [["bonafide", "test"], ["spoof", "test"]]
    assert key["group_id"].tolist() == (groups or key["id"].tolist())
    assert "generator" not in key or key["generator"].dropna().tolist() == ["A07"]
    scores = read_scores(saved("C:\\My Calls\\u2.wav 2\n/my data/u1.flac 1\n")).iloc[:, 0]
    assert attach_scores(key, scores, "test").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\nu1,0\nu2,1\n", "tools disagree"),
        ("u1 0.5\nu2 0.1\n", "this is no key"),
        ("id,label,split\nu1,spoof,test\nu2,real,tset\n", "row 3: split .* did you mean test"),
        ("id,label\nu1,spoof\nu1,real\n", "listed more than once"),
    ],
)
def test_doubtful_keys_are_refused(saved, text, message):
    with pytest.raises(rc.DataError, match=message):
        read_key(saved(text))


def test_every_wrong_trial_is_named():
    key = read_key(pd.DataFrame({"id": ["a", "b", "c"], "label": ["spoof", "bonafide", "spoof"]}))
    with pytest.raises(rc.DataError) as refused:
        attach_scores(key, pd.Series([1.0, 2, 3], ["a", "x/a.wav", "z"]), "test")
    found = {finding.code: finding.ids for finding in refused.value.findings}
    assert found == {"trial-unknown": ("z",), "trial-repeated": ("a",), "trial-missing": ("b", "c")}


@pytest.mark.parametrize("separator", [None, ",", "\t", "|"])
def test_splitting_all_lines_at_once_agrees_with_one_by_one(separator):
    rng = np.random.default_rng(0)
    pieces = ["a", "0.5", "/x/y", ".wav", "\\", '"', "语", " ", " ", "\u00a0", "\u3000", "\t", ",", "|"]
    for _ in range(150):
        line = f"{rng.choice(pieces[:3])}{''.join(rng.choice(pieces, 5))}z"
        assert cells._split_all(pd.Series([line]), separator).to_pylist() == [cells._split(line, separator)]
