from collections import Counter

import numpy as np
import pytest
import soundfile

import realcomm_data as rc

TONE = np.sin(np.arange(4_000) / 5).astype(np.float32) / 4


def negate(samples, sample_rate, key=None, epoch=None):
    return -samples


def halve(samples, sample_rate):
    samples /= 2
    return samples


@pytest.mark.parametrize(("setting", "gain", "calls"), [("F", 0.5, 0), ("A", -1, 0), ("T", 0.5, 48), ("A+T", -1, 48)])
def test_each_setting_holds_what_the_paper_says_and_calls_are_never_augmented(planted, setting, gain, calls):
    stored = {row["id"]: row for row in rc.load(planted, "all", "train")}
    rows = list(rc.mixture(planted, setting, augment=negate, usual_augment=halve))
    assert Counter(row["domain"] for row in rows) == Counter(digital=24, call=calls)
    assert len({row["id"] for row in rows}) == len(rows)
    for row in rows:
        original = stored[row["id"]]
        assert (row["label"], row["domain"]) == (original["label"], original["domain"])
        np.testing.assert_array_equal(row["audio"], original["audio"] * (gain if row["domain"] == "digital" else 1))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.85])
def test_the_share_of_calls_is_met_and_every_row_still_comes(planted, share):
    rows = list(rc.mixture(planted, "T", call_share=share, length=10))
    assert np.mean([row["domain"] == "call" for row in rows]) == pytest.approx(share, abs=0.005)
    assert len({row["id"] for row in rows}) == 72
    for domain in ("digital", "call"):
        assert np.ptp(list(Counter(row["id"] for row in rows if row["domain"] == domain).values())) <= 1


def test_augmentation_follows_seed_draw_and_epoch_but_not_the_number_of_threads(planted):
    def audio(seed=0, **options):
        mixed = rc.mixture(planted, "A", draws=2, length=3_000, seed=seed)
        return np.concatenate([batch["audio"] for batch in mixed.batches(7, **options)])

    first = audio(jobs=1)
    assert first.shape == (48, 3_000)
    np.testing.assert_array_equal(first, audio(jobs=3))
    for one, other in [(first, audio(epoch=1)), (first, audio(seed=1)), (first[:24], first[24:])]:
        assert (one != other).any(axis=1).mean() > 0.7


def test_a_short_clip_repeats_exactly_whether_or_not_it_is_augmented(planted):
    def noisy(samples, sample_rate):
        return samples + np.random.default_rng(0).normal(size=len(samples))

    audio = rc.mixture(planted, "F", digital=[(TONE, "spoof")], usual_augment=noisy, length=8_000)[0]["audio"]
    np.testing.assert_array_equal(audio[:4_000], audio[4_000:])


def test_a_filter_on_calls_spares_the_digital_rows(planted):
    mixed = rc.mixture(planted, "T", configuration="ltm", language="zh")
    assert (mixed.n_digital, mixed.n_calls) == (12, 12)


def test_own_digital_data_comes_from_arrays_or_a_table_at_any_rate(planted, tmp_path):
    soundfile.write(tmp_path / "a.wav", TONE, 8_000)
    (tmp_path / "own.csv").write_text("Path;Label\na.wav;Bona fide\n")
    for digital in (tmp_path / "own.csv", [{"audio": TONE, "label": "bonafide", "sample_rate": 8_000}]):
        mixed = rc.mixture(planted, "T", digital=digital)
        assert (len(mixed), len(mixed[0]["audio"]), mixed[0]["label"]) == (49, 8_000, 1)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ((TONE, 1), "tools disagree"),
        ((TONE, "spof"), "did you mean spoof"),
        ((TONE * np.nan, "spoof"), "finite"),
        (("missing.wav", "spoof"), "missing.wav is not a regular local file"),
    ],
)
def test_bad_own_data_is_named(planted, row, words):
    with pytest.raises(rc.DataError, match=words):
        rc.mixture(planted, "F", digital=[row])[0]


def test_test_rows_cannot_enter_by_any_door(planted, tmp_path):
    test = rc.load(planted, "digital", "test", sample_rate=8_000)
    (tmp_path / "renamed.flac").write_bytes(next(test.files()))
    doors = [test, list(test), [(rc.load(planted, "call", "test")[0]["audio"], "spoof")]]
    doors[1] = [row | {"label": "spoof"} for row in doors[1]]
    for digital in [*doors, [(tmp_path / "renamed.flac", "spoof")]]:
        for rate in (16_000, 8_000):
            with pytest.raises(rc.DataError, match="kept for scoring"):
                list(rc.mixture(planted, "F", digital=digital, sample_rate=rate))
    with pytest.raises(rc.UsageError, match="leave split out"):
        rc.mixture(planted, split="test")
    sides = {"train": ["test00Human", "test00Alpha"], "test": ["dev00Human", "dev00Alpha"]}
    lines = [f"mine,{name},{role}\n" for role, names in sides.items() for name in names]
    (tmp_path / "folds.csv").write_text("".join(["fold,id,role\n", *lines]))
    with pytest.raises(rc.DataError, match="2 rows of the test split"):
        rc.mixture(planted, "F", fold=(tmp_path / "folds.csv", "mine"))


@pytest.mark.parametrize("options", [{"setting": "AT"}, {"call_share": 50}, {"draws": 0}, {"digital": []}])
def test_wrong_options_are_refused(planted, options):
    with pytest.raises(rc.UsageError, match=next(iter(options))):
        rc.mixture(planted, **options)
