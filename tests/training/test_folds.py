import pandas as pd
import pytest

import realcomm_data as rc
from realcomm_data.audit.folds import audit_folds
from realcomm_data.release.manifest import read_rows
from realcomm_data.training.folds import make_folds

VALUES = {
    "generator": (["generator"], ["Alpha", "Beta", "Odd"]),
    "device": (["caller", "receiver"], ["iphone", "oppo", "samsung", "vivo"]),
    "language": (["language"], ["en", "zh"]),
    "configuration": (["configuration"], ["ltm", "ota_handset"]),
}


@pytest.mark.parametrize("field", VALUES)
def test_each_value_is_tested_on_and_never_trained_on(planted, cli, tmp_path, field):
    columns, names = VALUES[field]
    result = cli("folds", planted, "--leave-out", field, "--out", tmp_path / "folds.csv", "--json")
    table = pd.read_csv(tmp_path / "folds.csv")
    assert list(table) == ["fold", "id", "role"]
    assert [fold["fold"] for fold in result.json["folds"]] == list(table["fold"].unique()) == names
    for name in names:
        train, test = (
            rc.load(planted, "all", fold=(tmp_path / "folds.csv", name), role=role).metadata
            for role in ("train", "test")
        )
        assert not set(train["group_id"]) & set(test["group_id"])
        assert set(train["label"]) == set(test["label"]) == {"bonafide", "spoof"}
        assert not train[columns].isin([name]).any(axis=None)
        assert test[test["label"] == "spoof"][columns].isin([name]).any(axis=1).all()
        assert set(train["split"]) == {"train"}
        assert set(test["split"]) == {"train" if name == "oppo" else "test"}


def test_a_random_split_hides_the_odd_generator_and_its_fold_exposes_it(planted, cli, tmp_path):
    def scores(name, *fold):
        model, out = tmp_path / f"{name}.json", tmp_path / f"{name}.txt"
        assert cli("train", planted, "--components", 8, "--out", model, *fold).exit_code == 0
        assert cli("score", planted, model, "--out", out, *fold).exit_code == 0
        return out

    def digital(result, by):
        return [row for row in result.json["results"] if row["domain"] == "digital" and row["by"] == by]

    mixed = cli("evaluate", planted, scores("mixed"), "--by", "generator", "--json")
    assert [row["eer"] for row in digital(mixed, None) + digital(mixed, "generator")] == [0, 0, 0, 0]

    make_folds(planted, "generator", folds := tmp_path / "folds.csv")
    files = [scores(name, "--folds", folds, "--fold", name) for name in VALUES["generator"][1]]
    held_out = cli("evaluate", planted, *files, "--folds", folds, "--json")
    found = {row["system"]: row["eer"] for row in digital(held_out, None)}
    assert found["Alpha"] == found["Beta"] == 0
    assert found["Odd"] >= 0.5
    assert {row["domain"]: row["fold"] for row in held_out.json["worst"]}["digital"] == "Odd"


def test_clusters_find_the_odd_generator_without_its_label(planted):
    rows = read_rows(planted)
    members = make_folds(planted, "cluster", clusters=2).table.merge(rows, on="id").dropna(subset="generator")
    generators = members.groupby(["fold", "role"])["generator"].agg(set)
    assert generators["cluster2", "test"] == generators["cluster1", "train"] == {"Odd"}
    assert generators["cluster1", "test"] == generators["cluster2", "train"] == {"Alpha", "Beta"}


GOOD = {"train": ["train00Human", "train00Alpha"], "test": ["test02Human", "test02Odd"]}


@pytest.mark.parametrize(
    ("sides", "codes"),
    [
        (GOOD, []),
        (GOOD | {"test": [*GOOD["test"], "train00Alpha__iphone_to_oppo-ltm"]}, ["leak-source"]),
        ({"train": [*GOOD["train"], "train01Human"], "test": [*GOOD["test"], "train01Beta"]}, ["leak-group"]),
        (GOOD | {"train": [*GOOD["train"], "test00Human"]}, ["leak-source"]),
        (GOOD | {"train": [*GOOD["train"], "train02Odd"]}, ["leak-held-out"]),
        (GOOD | {"test": ["test02Odd"]}, ["fold-labels"]),
        (GOOD | {"test": ["nobody"]}, ["unknown-source"]),
    ],
)
def test_the_audit_finds_each_planted_fault(planted, cli, tmp_path, sides, codes):
    lines = [("Odd", name, role) for role, names in sides.items() for name in names]
    pd.DataFrame(lines, columns=["fold", "id", "role"]).to_csv(tmp_path / "folds.csv", index=False)
    result = cli("folds", planted, "--check", tmp_path / "folds.csv", "--json")
    assert [finding["code"] for finding in result.json["findings"]] == codes
    assert result.exit_code == len(codes)


def test_the_audit_finds_one_recording_under_two_names(planted):
    rows, table = read_rows(planted), make_folds(planted, "language").table
    rows.loc[rows["id"].isin(["train00Human", "test01Human"]), "audio_digest"] = "same"
    assert [(finding.code, finding.ids) for finding in audit_folds(rows, table)] == [("leak-audio", ("train00Human",))]


def test_only_an_earlier_table_of_folds_is_replaced(planted, tmp_path):
    for field in ("generator", "language"):
        make_folds(planted, field, tmp_path / "folds.csv")
    assert set(pd.read_csv(tmp_path / "folds.csv")["fold"]) == {"en", "zh"}
    (tmp_path / "mine.csv").write_text("id,note\n")
    with pytest.raises(rc.UsageError, match="choose another name"):
        make_folds(planted, "generator", tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "id,note\n"


def codes(result):
    return result.exit_code, [finding["code"] for finding in result.json["findings"]]


@pytest.mark.parametrize("own", [None, "Alpha"])
def test_a_fold_is_not_scored_by_a_model_that_knows_what_it_leaves_out(planted, cli, tmp_path, own):
    folds, model, out = (tmp_path / name for name in ("folds.csv", "model.json", "Odd.txt"))
    make_folds(planted, "generator", folds)
    rc.train(planted, model, components=1, fold=own and (folds, own))
    scored = cli("score", planted, model, "--folds", folds, "--fold", "Odd", "--out", out, "--json")
    assert codes(scored) == (1, ["leak-held-out"])
    assert not out.exists()
    assert codes(cli("score", planted, model, "--out", out, "--json")) == (0, [])
    assert codes(cli("evaluate", planted, out, "--folds", folds, "--json")) == (1, ["leak-held-out"])


def test_a_fold_of_the_same_name_in_another_file_is_another_fold(planted, tmp_path):
    for name, field in (("one.csv", "Alpha"), ("two.csv", "Odd")):
        table = make_folds(planted, "generator").table
        table[table["fold"] == field].assign(fold="first").to_csv(tmp_path / name, index=False)
    detector = rc.train(planted, components=1, fold=(tmp_path / "one.csv", "first")).detector
    with pytest.raises(rc.DataError, match="outside this fold's train side"):
        rc.score(planted, detector, fold=(tmp_path / "two.csv", "first"))


def test_a_model_knows_its_training_clips_in_any_release(planted, release, tmp_path):
    rc.train(planted, tmp_path / "model.json", components=1)
    fit = rc.score(planted, rc.load_model(tmp_path / "model.json"), split="train", config="call")
    assert [(finding.code, finding.severity) for finding in fit.findings] == [("train-split", "warning")]
    assert not rc.score(release, rc.load_model(tmp_path / "model.json"), config="digital").findings

    test = rc.load(planted, "digital", "test")
    own = [(row["audio"], ("spoof", "bonafide")[row["label"]]) for row in test]
    with pytest.raises(rc.DataError, match=r"trained on \d+ source groups of test"):
        rc.score(planted, rc.train(release, digital=own, components=1).detector, config="call")
