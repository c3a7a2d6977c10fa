import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
import soundfile
from factory import edit_rows, make_corpus, read_rows, write_audio
from releases import changed

import realcomm_data as rc
from realcomm_data.analysis import meters
from realcomm_data.analysis.speaker import voice_prompts
from realcomm_data.report.analysis import write_analysis
from realcomm_data.report.analysis_listening import listening


@pytest.fixture(scope="module")
def scores(release):
    rows = rc.load(release, "all", "test").metadata
    spread = rows["condition"].factorize()[0] / 4 + 0.5
    noise = np.random.default_rng(0).normal(0, spread)
    return pd.Series(((rows["label"] == "bonafide") + noise).to_numpy(), rows["id"], name="detector")


@pytest.fixture(scope="module")
def result(release, scores, tmp_path_factory):
    return rc.analyze(release, scores=scores, jobs=1, cache=tmp_path_factory.mktemp("cache"))


def test_each_call_is_paired_with_its_own_source(result):
    table = result.recordings.set_index("id")
    calls = table[table["domain"] == "call"]
    assert set(table["split"]) == {"test"}
    expected = calls["centroid_mean"].to_numpy() - table.loc[calls["source_id"], "centroid_mean"].to_numpy()
    assert calls["centroid_mean_change"].tolist() == pytest.approx(expected)
    means = calls.groupby("condition")["high_band_db_change"].mean()
    assert result.conditions.set_index("condition")["high_band_db_change"].to_dict() == pytest.approx(means.to_dict())


def test_a_known_filter_is_found_through_a_whole_release(tmp_path):
    corpus = make_corpus(tmp_path / "corpus", ["test"], 2, [("ltm", "", "off")])
    sections = scipy.signal.butter(1, 1000, fs=16_000, output="sos")
    for number, call in enumerate(read_rows(corpus / "manifests/calls.csv")):
        source = soundfile.read(corpus / f"digital/{call['source_id']}.wav")[0]
        write_audio(corpus / call["path"], np.pad(scipy.signal.sosfilt(sections, source), 800 * (number + 1)))
    rc.build_release(corpus, tmp_path / "release", jobs=1)
    found = rc.analyze(tmp_path / "release", "spectrum", jobs=1).recordings.iloc[-1]
    hz, power = scipy.signal.welch(
        soundfile.read(corpus / f"digital/{found['source_id']}.wav")[0], 16_000, nperseg=1024
    )
    gain = np.abs(scipy.signal.sosfreqz(sections, hz, fs=16_000)[1]) ** 2
    for khz in range(7):
        expected = 10 * np.log10(np.average(gain[hz // 1000 == khz], weights=power[hz // 1000 == khz]))
        assert found[f"band_{khz}_{khz + 1}khz_db_change"] + found["energy_db_change"] == pytest.approx(
            expected, abs=0.5
        )


def test_d_and_rho_match_calculations_from_the_recordings(result, scores):
    table = result.recordings.assign(score=result.recordings["id"].map(scores))
    digital, calls = (table[table["domain"] == domain] for domain in ("digital", "call"))
    t = scipy.stats.ttest_ind(calls["mfcc1_mean"], digital["mfcc1_mean"]).statistic
    pooled = result.shift[result.shift["condition"].isna()].set_index("feature")["cohens_d"]
    assert pooled["mfcc1_mean"] == pytest.approx(t * np.sqrt(1 / len(calls) + 1 / len(digital)))

    def eer(part):
        return rc.eer(*(part.loc[part["label"] == label, "score"] for label in ("bonafide", "spoof")))

    pairs = [(-part["high_band_db_change"].mean(), eer(part) - eer(digital)) for _, part in calls.groupby("condition")]
    assert result.correlations["spearman"].tolist() == pytest.approx([scipy.stats.spearmanr(pairs).statistic])
    quarters = calls.groupby(pd.qcut(-calls["high_band_db_change"], 4))
    assert result.eer_by_loss["n_spoof"].tolist() == [part["label"].eq("spoof").sum() for _, part in quarters]


def test_scores_may_face_the_other_way_or_cover_only_calls(release, scores, result):
    def run(given, **options):
        return rc.analyze(release, "spectrum", scores=given, jobs=1, **options)

    assert run(-scores, higher_is="spoof").detection.equals(result.detection)
    assert [finding.code for finding in run(-scores).findings] == ["polarity"]
    of_calls = scores.index.str.contains("__")
    without = run(scores[of_calls])
    assert without.correlations.equals(result.correlations)
    assert [finding.code for finding in without.findings] == ["no-digital-scores"]
    for partial in (scores[~of_calls], scores.iloc[:-1]):
        with pytest.raises(rc.DataError, match="score"):
            run(partial)


def test_the_training_list_owes_nothing_to_test(release, result, tmp_path):
    without_test = changed(release, tmp_path / "a", lambda shard: shard.split != "test")
    assert rc.analyze(without_test, "shift", split="dev", jobs=1).training_features == result.training_features
    assert result.training_features
    only_test = rc.analyze(
        changed(release, tmp_path / "b", lambda shard: shard.split == "test"), "shift", jobs=1, sample=2
    )
    assert only_test.training_features is None
    assert [finding.code for finding in only_test.findings] == ["no-training-calls"]


def test_an_interrupted_run_resumes_and_a_finished_one_measures_nothing(release, tmp_path, monkeypatch):
    measured = []

    def length(samples):
        if len(measured) == 7:
            measured.append("stopped")
            raise KeyboardInterrupt
        measured.append(len(samples))
        return [len(samples)] * 3

    monkeypatch.setattr(meters.dnsmos, "dnsmos", length)
    monkeypatch.setattr(meters.dnsmos, "model_name", lambda: "length")
    with pytest.raises(KeyboardInterrupt):
        rc.analyze(release, "dnsmos", jobs=1, cache=tmp_path)
    for _ in range(2):
        table = rc.analyze(release, "dnsmos", jobs=1, cache=tmp_path).recordings
        assert len(measured) == len(table) + 2  # The task that was under way is done again.
    assert table["dnsmos_sig"].tolist() == pytest.approx(table["duration_s"] * 16_000)


def test_the_command_writes_named_tables_and_clears_only_its_own(cli, release, scores, result, tmp_path, monkeypatch):
    monkeypatch.setattr("realcomm_data.report.analysis.ROWS_AT_ONCE", 50)
    scores.to_csv(tmp_path / "detector.txt", sep=" ", header=False)
    out = tmp_path / "out"
    common = ["analyze", release, "--out", out, "--metrics", "Spectrum, ", "--jobs", 1, "--json"]
    run = cli(*common, "--scores", tmp_path / "detector.txt")
    assert run.exit_code == 0
    assert [row["system"] for row in run.json["correlations"]] == ["detector"]
    for name in ("recordings", "conditions", "summary", "spectra", "correlations", "eer_by_loss"):
        assert set(pd.read_csv(out / f"{name}.csv").filter(like="model").stack()) == {run.json["models"]["spectrum"]}
    saved = pd.read_csv(out / "recordings.csv")["high_band_db"]
    assert saved.tolist() == pytest.approx(result.recordings["high_band_db"].tolist())
    assert all(word in (out / "report.html").read_text() for word in ("do not explain", "simulated"))
    (out / "clips/notes.txt").write_text("mine")
    assert cli(*common, "--clips", 0, "--sample", 2).exit_code == 0
    assert [path.name for path in (out / "clips").iterdir()] == ["notes.txt"]
    assert not (out / "correlations.csv").exists()
    assert json.loads((out / "analysis.json").read_text())["sample"] == 2


@pytest.mark.parametrize("name", ["conditions.csv", "report.html", "analysis.json", "figures/spectrum.svg"])
def test_a_file_of_someone_elses_is_left_alone(release, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(rc.UsageError, match=name):
        write_analysis(rc.analyze(release, "spectrum", sample=1, jobs=1), tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--metrics", "spectra"], "did you mean spectrum"),
        (["--metrics", ""], "use spectrum"),
        (["--split", "all"], "train, dev or test"),
        (["--sample", "0"], "sample"),
        (["--corpus", "."], "add sim"),
        (["--metrics", "dnsmos"], 'pip install ".[dnsmos]"'),
        (["--metrics", "asr"], 'pip install ".[models]"'),
        (["--metrics", "sim"], 'pip install ".[models]"'),
    ],
)
def test_wrong_usage_and_missing_extras_are_one_line(cli, release, tmp_path, monkeypatch, options, remedy):
    for module in ("onnx", "opencc", "torch"):
        monkeypatch.setitem(sys.modules, module, None)
    run = cli("analyze", release, "--out", tmp_path / "out", *options)
    assert run.exit_code == 2
    (line,) = run.output.splitlines()
    assert remedy in line
    assert not (tmp_path / "out").exists()


def test_listening_is_bounded_and_gives_every_voice_a_turn_first(result):
    everything, files = listening(result)
    voices = {(example["language"], example["generator"]) for example in everything["examples"]}
    assert len(everything["examples"]) == everything["possible"] == 2 * len(voices)
    fewer, files = listening(result, 6 * len(voices))
    assert len(files) == 6 * len(voices)
    assert {(example["language"], example["generator"]) for example in fewer["examples"]} == voices


def test_prompts_come_by_path_by_name_or_from_a_source(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    prompts = {
        16: {"prompt_id": "p", "prompt_path": "digital/s23.wav"},
        17: {"prompt_id": "p"},
        18: {"prompt_id": "s19"},
    }
    edit_rows(copy, "sources", prompts)
    found = voice_prompts(copy, ["s16", "s17", "s18", "s19"])
    assert {source: path.name for source, path in found.items()} == {
        "s16": "s23.wav",
        "s17": "s23.wav",
        "s18": "s19.wav",
    }
    with pytest.raises(rc.UsageError, match="lacks 1 source"):
        voice_prompts(copy, ["stranger"])
    edit_rows(copy, "sources", {16: {"prompt_path": "gone.wav"}})
    with pytest.raises(rc.DataError, match=r"gone\.wav"):
        voice_prompts(copy, ["s16"])
