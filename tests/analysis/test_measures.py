import re
import statistics
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from realcomm_data.analysis import detection, spectrum
from realcomm_data.analysis.cache import Cache
from realcomm_data.analysis.meters import Loss
from realcomm_data.analysis.prosody import FEATURES, prosodic_features
from realcomm_data.analysis.sampling import balanced_order
from realcomm_data.analysis.shift import cohens_d, stable_features


def bands(*clips, rate=16_000):
    return spectrum.bands(np.array([spectrum.bin_energies(clip.astype(np.float32), rate) for clip in clips]))


def voice(hz, seconds=1.0, rate=16_000):
    time = np.arange(int(seconds * rate)) / rate
    return sum(np.sin(2 * np.pi * hz * n * time) / n for n in range(1, 12)).astype(np.float32) / 4


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
@pytest.mark.parametrize(
    "design", [(4, 0.4, "lowpass"), (2, 0.3, "highpass"), (2, (0.0375, 0.425), "bandpass"), (1, (0.3, 0.6), "bandstop")]
)
def test_known_filters_give_their_band_changes(design, rate):
    noise = np.random.default_rng(0).normal(0, 0.1, 10 * rate)
    sections = scipy.signal.butter(*design, output="sos")
    before, after = bands(noise, scipy.signal.sosfilt(sections, noise), rate=rate).to_dict("records")
    hz, response = scipy.signal.sosfreqz(sections, 8192, fs=rate)
    gain = np.abs(response) ** 2
    for khz in range(min(rate // 2000, 8)):
        expected = 10 * np.log10(gain[hz // 1000 == khz].mean() / gain.mean())
        name = f"band_{khz}_{khz + 1}khz_db"
        assert after[name] - before[name] == pytest.approx(expected, abs=0.5)
    assert after["energy_db"] - before["energy_db"] == pytest.approx(10 * np.log10(gain.mean()), abs=0.1)


def test_gain_offset_and_silence_change_no_band():
    noise = np.random.default_rng(0).normal(0, 0.1, 32_000)
    table = bands(noise, noise / 10, noise + 0.3, np.pad(noise, 9_000))
    assert np.ptp(table.drop(columns="energy_db"), axis=0).max() < 0.1
    assert table["energy_db"][1] - table["energy_db"][0] == pytest.approx(-20, abs=0.01)


def test_silence_has_no_spectrum_and_a_tiny_clip_has_one():
    table = bands(np.zeros(100), np.array([0, 1, -1, 0.5, 0]))
    assert table.iloc[0].isna().all()
    assert np.isfinite(table.iloc[1]).all()


@pytest.mark.parametrize(("hz", "rate"), [(90, 16_000), (220, 8_000), (330, 44_100)])
def test_pitch_and_rhythm_of_a_known_voice(hz, rate):
    word = np.concatenate([voice(hz, 0.5, rate), np.zeros(rate // 2, np.float32)])
    found = prosodic_features(np.tile(word, 4), rate)
    assert list(found) == list(FEATURES)
    assert 27.5 * 2 ** (found["pitch_median"] / 12) == pytest.approx(hz, rel=0.01)
    assert found["voiced_run_s"] == pytest.approx(0.5, abs=0.05)
    assert found["pause_share"] == pytest.approx(3 / 7, abs=0.04)


def test_features_ignore_gain_and_surrounding_silence():
    clip = np.pad(voice(150) * np.hanning(16_000), 1024)
    assert prosodic_features(np.pad(clip / 8, 25_600), 16_000) == pytest.approx(
        prosodic_features(clip, 16_000), rel=0.01, abs=0.01
    )


def test_what_a_clip_lacks_is_nan():
    assert np.isnan(list(prosodic_features(np.zeros(10), 16_000).values())).all()
    hiss = prosodic_features(np.random.default_rng(0).normal(size=16_000), 16_000)
    assert np.isnan(hiss["pitch_median"])
    assert hiss["voiced_share"] == 0


@given(*[st.lists(st.integers(-50, 50), min_size=2, max_size=20, unique=True)] * 2)
def test_cohens_d_agrees_with_students_t(digital, call):
    expected = scipy.stats.ttest_ind(call, digital).statistic * np.sqrt(1 / len(call) + 1 / len(digital))
    d = cohens_d(pd.DataFrame({"x": [*digital, np.nan]}), pd.DataFrame({"x": call}))
    assert d["x"] == pytest.approx(expected, abs=1e-12)


def test_stable_features_are_strictly_under_the_limit_and_defined():
    digital = pd.DataFrame({"same": 1.0, "moved": 1.0, "absent": np.nan, "near": [0, 2, 4], "at": [0, 2, 4]})
    d = cohens_d(digital, digital + [0, 1, 0, -0.9, -1])  # noqa: RUF005
    assert d[["near", "at"]].tolist() == pytest.approx([-0.45, -0.5])
    assert stable_features(d) == ["same", "near"]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=3, max_size=30))
def test_spearman_agrees_with_scipy_with_ties_and_gaps(pairs):
    first, second = zip(*pairs, strict=True)
    rho, count = detection.spearman(pd.Series([*first, np.nan]), pd.Series([*second, 1]))
    varies = statistics.pstdev(first) and statistics.pstdev(second)
    assert count == len(pairs)
    assert rho == pytest.approx(scipy.stats.spearmanr(first, second).statistic if varies else np.nan, nan_ok=True)


def test_bands_run_from_the_least_loss_to_the_most():
    recordings = pd.DataFrame({"label": ["bonafide", "spoof"] * 4, "dnsmos_ovrl_change": np.arange(-8.0, 0)})
    scores = {"s": np.array([0, 1, 0, 0, 1, 0, 1, 0.0])}
    table = detection.eer_by_loss(recordings, scores, [Loss("dnsmos_ovrl", "dnsmos", "OVRL", -1)])
    assert table[["loss_from", "loss_to", "eer"]].to_numpy().tolist() == [[1, 2, 0], [3, 4, 0], [5, 6, 0.5], [7, 8, 1]]


def test_equal_losses_share_a_band_and_one_class_has_no_eer():
    recordings = pd.DataFrame(
        {"label": ["bonafide", "spoof"] * 3 + ["spoof"] * 3, "wer_change": [0] * 6 + [1, 2, np.nan]}
    )
    scores = {"s": np.array([1, 0, 1, 0, 1, 0, 5, 5, 5.0])}
    table = detection.eer_by_loss(recordings, scores, [Loss("wer", "asr", "WER", 1)])
    assert table[["loss_from", "loss_to", "n_bonafide", "n_spoof"]].to_numpy().tolist() == [[0, 0, 3, 3], [1, 2, 0, 2]]
    assert table["eer"].tolist() == pytest.approx([0, np.nan], nan_ok=True)


def test_a_sample_is_balanced_whatever_the_row_order():
    kinds = [("bonafide", None)] * 30 + [("spoof", "a")] * 40 + [("spoof", "b")] * 4
    sources = pd.DataFrame(
        [(*kind, language) for kind in kinds for language in ("en", "en", "zh")],
        columns=["label", "generator", "language"],
    )
    sources["source_id"] = sources.index.astype(str)
    order = balanced_order(sources, 0)
    assert order == balanced_order(sources[::-1], 0) != balanced_order(sources, 1)
    assert sorted(order) == sorted(sources["source_id"])
    first = sources.set_index("source_id").loc[order[:16]]
    assert first.value_counts(["label", "language"]).tolist() == [4] * 4
    assert first["generator"].value_counts().tolist() == [4, 4]


def test_the_cache_survives_a_torn_line_and_keeps_models_apart(tmp_path):
    Cache(tmp_path, "asr", "one").add({"a": "你好", "b": [1.5], "c": "torn"})
    (file,) = tmp_path.glob("*/*.jsonl")
    file.write_bytes(file.read_bytes()[:-4])
    Cache(tmp_path, "asr", "one").add({"d": None})
    assert Cache(tmp_path, "asr", "one").read(set("abcd")) == {"a": "你好", "b": [1.5], "d": None}
    assert Cache(tmp_path, "asr", "two").read(set("abcd")) == {}


def test_every_feature_is_documented():
    page = (Path(__file__).parents[2] / "docs/analysis-methods.md").read_text(encoding="utf-8")
    assert [name for name in FEATURES if f"`{re.sub('mfcc[23]', 'mfcc1', name)}`" not in page] == []
