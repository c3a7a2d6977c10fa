import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.signal
from sklearn.mixture import GaussianMixture

import realcomm_data as rc
from realcomm_data.training.features import Examples, Features
from realcomm_data.training.fit import domain_weights, fit
from realcomm_data.training.lfcc import lfcc
from realcomm_data.training.model import Gaussians, load_model


def eer_of(detector, clips):
    scores = detector([row["audio"] for row in clips], list(clips.metadata["language"]))
    is_bonafide = clips.metadata["label"] == "bonafide"
    return rc.eer(scores[is_bonafide], scores[~is_bonafide])


def test_lfcc_agrees_with_scipys_spectrogram_and_dct():
    samples = np.random.default_rng(0).normal(0, 0.1, 4_000)
    window = np.hamming(320)
    hz, _, spectra = scipy.signal.stft(samples, 16_000, window, 320, 160, 512, boundary=None, padded=False)
    edges = np.linspace(0, 8_000, 22)
    bank = np.array([np.interp(hz, edges[i : i + 3], [0, 1, 0]) for i in range(20)])
    static = scipy.fft.dct(np.log10(bank @ np.abs(spectra * window.sum()) ** 2).T, norm="ortho")
    found = lfcc(samples)
    np.testing.assert_allclose(found[:, :20], static, atol=1e-4)
    np.testing.assert_allclose(found[1:-1, 20:40], np.gradient(static, axis=0)[1:-1], atol=1e-4)


def test_gaussian_scores_agree_with_scikit_learn():
    frames = np.random.default_rng(0).normal(size=(400, 5))
    models = [GaussianMixture(3, covariance_type="diag", random_state=0).fit(frames * n + n) for n in (1, 2)]
    ours = Gaussians(*(np.array([getattr(m, p) for m in models]) for p in ("weights_", "means_", "covariances_")))
    np.testing.assert_allclose(ours(frames), models[1].score_samples(frames) - models[0].score_samples(frames), 0, 1e-4)


@pytest.mark.parametrize("features", ["lfcc", "prosody"])
def test_a_score_does_not_depend_on_its_batch(planted, features):
    detector = rc.train(planted, features=features, components=4, by_language=True).detector
    single, batched = (rc.score(planted, detector, config="digital", batch_size=size).scores for size in (1, 7))
    assert single.equals(batched)
    with pytest.raises(rc.UsageError, match="one language for each clip"):
        detector([np.ones(800, np.float32)] * 2, ["en"])


def test_training_calls_mend_a_channel_that_defeats_the_digital_model(planted):
    frozen, adapted = (rc.train(planted, setting=setting, components=8).detector for setting in ("F", "T"))
    digital, calls = (rc.load(planted, config, "test") for config in ("digital", "call"))
    assert eer_of(frozen, digital) == 0
    assert eer_of(frozen, calls) > 0.2
    assert eer_of(adapted, calls) < 0.1


def test_gain_and_a_fixed_filter_leave_the_score_alone(planted):
    detector = rc.train(planted, components=2).detector
    clips = [row["audio"] for row in rc.load(planted, "digital", "test")]
    plain, coloured = detector(clips), detector([scipy.signal.lfilter([3, 1], 1, clip) for clip in clips])
    assert np.abs(plain - coloured).max() < 0.1 * plain.std()


def test_a_saved_model_is_plain_json_that_scores_the_same_and_survives_odd_clips(planted, tmp_path):
    trained = rc.train(planted, tmp_path / "model.json", components=2, by_language=True)
    assert json.loads(trained.path.read_text())["training"]["n_digital"] == 24
    clips = [rc.load(planted, "call", "test")[0]["audio"], np.zeros(5_000), np.ones(10), np.zeros(0)]
    languages = ["en", "zh", "fr", "en"]
    scores = load_model(trained.path)(clips, languages)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores, trained.detector(clips, languages))
    with pytest.raises(rc.UsageError, match="language"):
        trained.detector(clips)


def test_the_seed_alone_fixes_the_model_whatever_the_jobs(planted, tmp_path):
    def model(**options):
        return rc.train(planted, tmp_path / "m.json", setting="A", draws=1, components=2, **options).path.read_bytes()

    assert model(jobs=1) == model(jobs=2) != model(seed=1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:300], "damaged"),
        (lambda text: text.replace('"columns": [0, ', '"columns": ['), "damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 9'), "format version 9"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(planted, tmp_path, change, words):
    path = rc.train(planted, tmp_path / "model.json", components=1).path
    path.write_text(change(path.read_text()))
    with pytest.raises(rc.DataError, match=words):
        load_model(path)


def test_each_language_is_standardised_by_its_own_training_rows():
    labels, languages = np.tile([0, 1], 20), np.repeat(["en", "zh"], 20).astype(object)
    values = labels + 10.0 * (languages == "zh") + np.random.default_rng(0).normal(0, 0.1, 40)
    examples = Examples(list(values.reshape(-1, 1, 1)), labels, languages)

    def accuracy(by_language):
        detector = fit(Features("prosody"), examples, by_language=by_language)
        return np.mean((detector.score_rows(values[:, None], languages) > 0) == labels)

    assert accuracy(True) == 1
    assert accuracy(False) < 0.7


@pytest.mark.parametrize("kind", ["lfcc", "prosody"])
def test_the_share_of_calls_decides_where_the_two_domains_disagree(kind):
    labels = np.tile([0, 1], 10)
    sign = np.where(labels, 1, -1) * np.repeat([1, -1], [4, 16])
    frames = np.random.default_rng(0).normal(sign[:, None, None], 0.1, (20, 50, 1))
    examples = Examples(list(frames), labels, np.full(20, "en"))
    scores = [
        fit(Features(kind), examples, domain_weights(4, 16, share), components=2).score_rows(np.ones((1, 1)), None)
        for share in (0.3, 0.7)
    ]
    assert scores[0] > 0 > scores[1]


def test_the_stable_set_drops_what_the_channel_moves_and_keeps_pitch(planted):
    whole, stable = (rc.train(planted, features=name).detector.names for name in ("prosody", "prosody-stable"))
    assert "pitch_median" in stable
    assert "alpha_ratio" in set(whole) - set(stable)


def test_the_cache_is_read_back(planted, tmp_path):
    samples = rc.load(planted, "digital", "dev")[0]["audio"]
    np.testing.assert_array_equal(Features("prosody")(samples, tmp_path), Features("prosody")(samples))
    (entry,) = tmp_path.iterdir()
    np.save(entry, np.arange(3))
    assert Features("prosody")(samples, tmp_path).tolist() == [[0, 1, 2]]
    assert Features("prosody")(samples[1:], tmp_path).size > 3


def test_the_documented_recipe_ends_in_a_table_of_four_systems(planted, cli, tmp_path):
    settings = ["F", "A", "T", "A+T"]
    for setting in settings:
        model = tmp_path / f"{setting}.json"
        trained = cli("train", planted, "--setting", setting, "--components", 2, "--draws", 1, "--out", model, "--json")
        assert trained.json["n_calls"] == 48 * ("T" in setting)
        assert cli("score", planted, model, "--out", tmp_path / f"{setting}.txt").exit_code == 0
    results = cli("evaluate", planted, *(tmp_path / f"{setting}.txt" for setting in settings), "--json").json["results"]
    assert [row["system"] for row in results if row["by"] is None and row["domain"] == "call"] == settings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--features", "mfcc"], "did you mean lfcc"),
        (["--fold", "Odd"], "go together"),
        (["--recipe", "default"], "does not augment"),
        (["--speech-model", "x/y"], "embedding"),
        (["--where", "setting=T"], "column in --where"),
        (["--where", "language=fr"], "use en or zh"),
    ],
)
def test_wrong_usage_is_explained(planted, cli, tmp_path, options, words):
    result = cli("train", planted, "--out", tmp_path / "model.json", *options)
    assert result.exit_code == 2
    assert words in result.stderr


def test_a_file_that_is_not_a_model_is_neither_replaced_nor_loaded(planted, tmp_path):
    (path := tmp_path / "notes.json").write_text("{}")
    for attempt in (lambda: rc.train(planted, path), lambda: load_model(path)):
        with pytest.raises(rc.UsageError, match="not a model"):
            attempt()
    assert path.read_text() == "{}"


@pytest.mark.parametrize("words", [["train"], ["few-shot"], ["folds", "--leave-out", "language"]])
def test_a_destination_that_cannot_be_written_is_refused_before_any_work(cli, tmp_path, words):
    (tmp_path / "file").touch()
    result = cli(*words, tmp_path / "no release", "--out", tmp_path / "file" / "out")
    assert "is not a folder" in result.stderr


def test_training_imports_neither_librosa_nor_torch(planted):
    script = f"import sys, realcomm_data as rc; rc.train({str(planted)!r}, components=1); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert not {"librosa", "torch"} & set(modules)
