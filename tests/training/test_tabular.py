import numpy as np
import pandas as pd
import pytest

import realcomm_data as rc
from realcomm_data.training.tabular import score_table, train_on_table


@pytest.fixture
def calls():
    """Every other spoof answers slowly, and the rest sound synthetic."""
    rng, number = np.random.default_rng(0), np.arange(240)
    table = pd.DataFrame({"id": [f"{n:04}" for n in number], "label": np.where(number % 2, "bonafide", "spoof")})
    return table.assign(
        split=np.repeat(["train", "dev", "test"], 80),
        group_id=number,
        caller_delay_s=(rng.normal(1, 0.2, 240) + 2 * (number % 4 == 0)).round(4),
        overlap_s=np.where(number % 7, rng.random(240), np.nan).round(4),
        acoustic=rng.normal(0, 0.2, 240) - 2 * (number % 4 == 2),
    )


def test_turn_scores_fuse_with_acoustic_ones_and_beat_both(calls, cli, tmp_path):
    key, turns, model = (tmp_path / name for name in ("key.csv", "turns.csv", "model.json"))
    calls[["id", "label", "split", "group_id"]].to_csv(key, index=False)
    calls[["id", "caller_delay_s", "overlap_s"]][::-1].to_csv(turns, index=False)
    calls[["id", "acoustic"]].to_csv(tmp_path / "acoustic.txt", sep=" ", header=False, index=False)
    trained = cli("train", turns, "--key", key, "--out", model, "--json").json
    assert (trained["n_rows"], trained["columns"]) == (80, ["caller_delay_s", "overlap_s"])
    assert cli("score-table", turns, model, "--out", tmp_path / "timing.txt").exit_code == 0
    files = [tmp_path / "acoustic.txt", tmp_path / "timing.txt"]
    result = cli("evaluate", key, *files, "--fuse", "--html", tmp_path / "page.html", "--json")
    assert "a table of features" in (tmp_path / "page.html").read_text()
    *alone, fused = [row["eer"] for row in result.json["results"] if row["by"] is None]
    assert fused < 0.05 < 0.2 < min(alone)


def test_a_column_with_units_in_every_cell_is_not_passed_over(calls, tmp_path):
    calls.assign(caller_delay_s=calls["caller_delay_s"].map("{} s".format)).to_csv(tmp_path / "calls.csv", index=False)
    with pytest.raises(rc.DataError, match="row 2: caller_delay_s"):
        train_on_table(tmp_path / "calls.csv")
    assert train_on_table(tmp_path / "calls.csv", columns=["overlap_s"]).detector.names == ["overlap_s"]


def test_only_train_rows_shape_the_model_however_the_table_is_saved(calls, tmp_path):
    calls.to_csv(tmp_path / "clean.csv", index=False)
    calls.loc[calls["split"] != "train", "caller_delay_s"] = 99
    calls["label"] = calls["label"].map({"bonafide": "Real", "spoof": "Fake"})
    calls.rename(columns=str.upper).to_csv(tmp_path / "excel.csv", index=False, sep=";", decimal=",", encoding="utf-16")
    clean, excel = (train_on_table(tmp_path / name).detector for name in ("clean.csv", "excel.csv"))
    assert clean.names == ["caller_delay_s", "overlap_s", "acoustic"]
    pd.testing.assert_series_equal(*(score_table(tmp_path / "clean.csv", model) for model in (clean, excel)))


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [
        ("label", "1", 'row 2: label is "1"'),
        ("split", "tran", 'split is "tran"; did you mean train'),
        ("id", "0001", 'row 3: id is "0001"'),
        ("group_id", "200", "1 group in train and in another split"),
        ("overlap_s", "long", 'row 2: overlap_s is "long"'),
        ("overlap_s", "1,234", 'row 2: overlap_s is "1,234"'),
        ("overlap_s", "inf", 'row 2: overlap_s is "inf"'),
    ],
)
def test_a_bad_cell_is_named(calls, tmp_path, column, cell, words):
    calls = calls.astype(object)
    calls.loc[0, column] = cell
    calls.to_csv(tmp_path / "calls.csv", index=False)
    with pytest.raises(rc.DataError, match=words):
        train_on_table(tmp_path / "calls.csv")


def test_scores_are_not_judged_on_rows_that_another_key_trained_on(calls, tmp_path):
    calls.to_csv(table := tmp_path / "calls.csv", index=False)
    score_table(table, train_on_table(table).detector, scores := tmp_path / "scores.txt")
    assert rc.evaluate(calls, scores, resamples=0).ok
    with pytest.raises(rc.DataError, match="trained on 80 groups judged here"):
        rc.evaluate(calls.assign(split=calls["split"].replace({"train": "test", "test": "train"})), scores)
