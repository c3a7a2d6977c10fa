import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score
from trials import make_scores, make_trials, true_eer, write_scores

import realcomm_data as rc

TRIALS = pd.concat([make_trials(80, split, n_conditions=18) for split in ("test", "dev", "train")], ignore_index=True)
SCORES = make_scores(TRIALS)
TEST, DEV = (TRIALS.assign(score=SCORES.to_numpy())[TRIALS["split"] == name] for name in ("test", "dev"))
CALLS = TEST[TEST["domain"] == "call"]


def eer_of(rows):
    return rc.eer(rows["score"][rows["label"] == "bonafide"], rows["score"][rows["label"] == "spoof"])


def row(table, **wanted):
    for name, value in wanted.items():
        table = table[table[name].isna() if value is None else table[name] == value]
    (found,) = table.itertuples()
    return found


def codes(result):
    return {finding.code for finding in result.findings}


def plain(bonafide, spoof):
    ids = [f"t{number}" for number in range(len(bonafide) + len(spoof))]
    key = pd.DataFrame({"id": ids, "label": ["bonafide"] * len(bonafide) + ["spoof"] * len(spoof)})
    return key, pd.Series([*bonafide, *spoof], ids)


@pytest.fixture(scope="module")
def everything():
    return rc.evaluate(TRIALS, {"F": SCORES, "T": make_scores(TRIALS, call_bonus=1), "same": SCORES * 2}, by="all")


def test_published_eers(shared):
    folder = shared / "data/scores"
    published = pd.read_csv(folder / "index.csv").query("file == 'asvspoof2019_PA_dev.lcnn.csv'")
    path, names = folder / published["file"].iloc[0], published["columns"].str.removeprefix("column ").tolist()
    results = rc.evaluate(path, path, column=names, resamples=0).results
    assert len(results) == 8
    assert (100 * results["eer"]).round(3).tolist() == published["eer_published_pct"].tolist()

    files = [folder / f"asvspoof2019_LA_eval.{name}.txt" for name in ("ocsoftmax_rerun", "ocsoftmax")]
    result = rc.evaluate(folder / "ASVspoof2019.LA.cm.eval.trl.txt", files, resamples=0)
    assert (100 * result.results["eer"]).round(2).tolist() == [2.19, 97.82]
    assert codes(result) == {"polarity"}


def test_only_test_rows_are_reported_and_domains_stay_apart(everything):
    assert set(everything.results["split"]) == {"test"}
    for domain, rows in TEST.groupby("domain"):
        pooled = row(everything.results, system="F", domain=domain, by=None)
        assert (pooled.eer, pooled.n_bonafide + pooled.n_spoof) == (eer_of(rows), len(rows))
        assert pooled.eer_low < pooled.eer < pooled.eer_high


def test_which_trials_a_slice_holds(everything):
    expected = {
        ("generator", "tts3"): CALLS[(CALLS["generator"] == "tts3") | (CALLS["label"] == "bonafide")],
        ("language", "zh"): CALLS[CALLS["language"] == "zh"],
        ("route+configuration", "mate70pro->vivo / ltm"): CALLS.query(
            "route == 'mate70pro->vivo' and configuration == 'ltm'"
        ),
    }
    for (by, value), rows in expected.items():
        found = row(everything.results, system="F", domain="call", by=by, value=value)
        assert (found.eer, found.n_bonafide + found.n_spoof) == (eer_of(rows), len(rows))


def test_denoising_is_matched():
    unmatched = (CALLS["denoising"] == "on") & (CALLS["configuration"] == "ltm")
    calls = CALLS[~unmatched]
    result = rc.evaluate(calls, calls.set_index("id")["score"])
    off, on = (calls.query(f"denoising == '{state}' and configuration != 'ltm'") for state in ("off", "on"))
    assert row(result.results, by="denoising", value="off").eer == eer_of(off)
    assert result.changes["change"].item() == eer_of(on) - eer_of(off)


def test_the_change_compares_recorded_sources_only():
    trials = TEST[(TEST["domain"] == "digital") | (TEST["source_id"] < "test0020")]
    change = row(rc.evaluate(trials, trials.set_index("id")["score"]).changes, comparison="digital to call")
    assert change.eer_before == eer_of(trials.query("domain == 'digital' and source_id < 'test0020'"))


def test_a_measurement_is_sliced_at_its_quartiles():
    key, scores = plain(np.arange(20.0), np.arange(20.0) - 5)
    results = rc.evaluate(key.assign(duration_s=np.tile(np.arange(20), 2)), scores, by="duration_s").results
    assert results["value"].tolist()[1:] == ["0 to 4.75", "4.75 to 9.5", "9.5 to 14.2", "14.2 to 19"]
    assert results["n_spoof"].tolist() == [20, 5, 5, 5, 5]


def test_gains_are_paired(everything):
    better = row(everything.gains, system="T", domain="call", by=None)
    alone = row(everything.results, system="F", domain="call", by=None)
    assert better.verdict == "gain"
    assert better.gain_high - better.gain_low < (alone.eer_high - alone.eer_low) / 2 + 0.02
    assert not everything.gains.query("system == 'same'")[["gain", "gain_low", "gain_high"]].any(axis=None)


def test_each_model_has_its_own_baseline():
    names = ["AASIST/F", "AASIST/T", "WavLM/F", "WavLM/T"]
    gains = rc.evaluate(TRIALS, dict.fromkeys(names, SCORES), resamples=0).gains
    assert dict(zip(gains["system"], gains["baseline"], strict=True)) == {"AASIST/T": "AASIST/F", "WavLM/T": "WavLM/F"}


def test_row_order_changes_nothing():
    first, second = (rc.evaluate(key, SCORES).results for key in (TRIALS, TRIALS.sample(frac=1, random_state=0)))
    pd.testing.assert_frame_equal(first, second)


def test_copies_of_a_source_do_not_narrow_the_interval():
    digital = TEST[TEST["domain"] == "digital"]
    copies = pd.concat([digital.assign(id=digital["id"] + f"-{number}") for number in range(10)])
    once, tenfold = (rc.evaluate(rows, rows.set_index("id")["score"]).results.iloc[0] for rows in (digital, copies))
    assert (tenfold.eer_low, tenfold.eer_high) == pytest.approx((once.eer_low, once.eer_high))


def test_flawless_scores_are_not_certain():
    result = rc.evaluate(*plain(np.arange(10) + 10, np.arange(10))).results.iloc[0]
    assert (result.eer, result.eer_low, result.eer_high) == pytest.approx((0, 0, 0.168), abs=1e-3)


def test_intervals_cover_the_truth():
    calls = make_trials(160, n_conditions=3).query("domain == 'call'")
    key = calls[["id", "label", "source_id", "group_id"]]
    held = 0
    for start in range(0, 200, 20):
        scores = [make_scores(calls, seed) for seed in range(start, start + 20)]
        held += (
            rc.evaluate(key, scores, seed=start, resamples=500)
            .results.eval(f"eer_low <= {true_eer(calls)} <= eer_high")
            .sum()
        )
    assert 0.91 <= held / 200 <= 0.99


def test_decisions_use_the_dev_threshold(everything):
    decided = row(everything.decisions, system="F", domain="call")
    dev = DEV[DEV["domain"] == "call"]
    assert np.mean((dev["score"] >= decided.threshold) != (dev["label"] == "bonafide")) == pytest.approx(eer_of(dev))
    truth, said = CALLS["label"] == "spoof", CALLS["score"] < decided.threshold
    assert decided.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, said))
    assert decided.f1_spoof == pytest.approx(f1_score(truth, said))
    assert row(everything.decisions, system="always spoof", domain="call").f1_spoof == pytest.approx(2 / 3)
    assert rc.evaluate(TRIALS, SCORES[TEST["id"]], resamples=0).decisions.empty
    assert rc.evaluate(TRIALS, SCORES, split="dev", resamples=0).decisions.empty


@pytest.mark.parametrize("calls_per_source", [1, 5])
def test_mcnemar_counts_sources(calls_per_source):
    right = np.repeat([1.0, -1], 100)
    wrong = {"old": np.arange(200) < 49, "new": np.arange(200) >= 192}
    key, _ = plain(*np.ones((2, 100 * calls_per_source)))
    key["source_id"] = np.arange(200).repeat(calls_per_source)
    scores = {
        name: pd.Series(np.where(w, -right, right).repeat(calls_per_source), key["id"]) for name, w in wrong.items()
    }
    test = rc.evaluate(key, scores, threshold=0, resamples=0).mcnemar.iloc[0]
    assert (test.corrected, test.introduced, f"{test.p:.3g}") == (49, 8, "2.72e-08")


def test_fusion_is_fitted_on_dev_alone():
    systems = {"a": SCORES, "b": 100 * make_scores(TRIALS, 1)}
    result = rc.evaluate(TRIALS, systems, fuse=True, resamples=0)
    eers = result.results.query("domain == 'call' and by.isna()").set_index("system")["eer"]
    assert eers["fusion"] < min(eers["a"], eers["b"])
    others_changed = {
        name: scores.where((TRIALS["split"] == "dev").to_numpy(), -scores) for name, scores in systems.items()
    }
    pd.testing.assert_frame_equal(rc.evaluate(TRIALS, others_changed, fuse=True, resamples=0).fusion, result.fusion)
    with pytest.raises(rc.DataError, match="score dev with each system"):
        rc.evaluate(TRIALS, {name: scores[TEST["id"]] for name, scores in systems.items()}, fuse=True)


def test_dev_in_files_of_its_own(tmp_path, everything):
    for name, rows in (("test", TEST), ("dev", DEV)):
        write_scores(tmp_path / f"{name}.txt", rows["id"], -rows["score"])
    result = rc.evaluate(TEST, tmp_path / "test.txt", dev=tmp_path / "dev.txt", dev_key=DEV, higher_is="spoof")
    mirrored, original = (
        row(result.decisions, system="test", domain="call"),
        row(everything.decisions, system="F", domain="call"),
    )
    assert (mirrored.threshold, mirrored.accuracy) == (-original.threshold, original.accuracy)


def test_one_domain_is_enough_but_not_part_of_one():
    assert set(rc.evaluate(TRIALS, SCORES[CALLS["id"]], resamples=0).results["domain"]) == {"call"}
    with pytest.raises(rc.DataError, match="2 trials of the 1,440 in test without a score"):
        rc.evaluate(TRIALS, SCORES[CALLS["id"][2:]])
    with pytest.raises(rc.DataError, match="these scores are for dev"):
        rc.evaluate(TRIALS, SCORES[DEV["id"]])


def test_warnings():
    reversed_ = rc.evaluate(*plain([0, 1], [2, 3]))
    assert (reversed_.results["eer"].item(), codes(reversed_)) == (1, {"polarity", "few-groups"})
    tied = rc.evaluate(*plain([0, 0], [0, 0]), resamples=0)
    assert "50.00%, and the ASVspoof 5 scorer, which splits equal scores, gives 100.00%" in tied.findings[0].message
    lonely = rc.evaluate(*plain([1, 2], []))
    assert not lonely.ok
    assert "2 bona fide and 0 spoof" in lonely.findings[0].message
    assert "leak-suspected" in codes(rc.evaluate(TRIALS.assign(group_id=TRIALS["language"]), SCORES, resamples=0))


def test_folds(tmp_path):
    parts = {"seen": TEST.query("language == 'en'"), "new": DEV.query("language == 'zh'")}
    train = TRIALS.query("split == 'train'")
    table = pd.concat(
        [
            rows[["id"]].assign(fold=fold, role=role)
            for fold in parts
            for role, rows in (("test", parts[fold]), ("train", train))
        ]
    )
    table.to_csv(folds := tmp_path / "folds.csv", index=False)
    scores = [parts["new"].set_index("id")["score"].rename("unnamed") * -1, SCORES.rename("model-seen")]
    result = rc.evaluate(TRIALS, scores, folds=folds)
    assert row(result.results, system="seen", domain="call", by=None).eer == eer_of(
        parts["seen"].query("domain == 'call'")
    )
    assert row(result.results, system="new", domain="call", by=None).split == "dev"
    assert result.worst["fold"].tolist() == ["new", "new"]
    assert "coverage" in codes(rc.evaluate(TRIALS, scores[:1], folds=folds, resamples=0))
    with pytest.raises(rc.UsageError, match="cannot tell which fold"):
        rc.evaluate(TRIALS, SCORES, folds=folds)
    table.iloc[0, table.columns.get_loc("role")] = "train"
    table.to_csv(folds, index=False)
    with pytest.raises(rc.DataError, match="trains and tests on"):
        rc.evaluate(TRIALS, scores, folds=folds)
