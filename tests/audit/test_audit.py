import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from factory import (
    RATE,
    add_to_recipe,
    coded,
    edit_rows,
    error_codes,
    over_a_line,
    voice,
    write_audio,
    write_m4a,
    write_rows,
)

import realcomm_data as rc
from realcomm_data.audit.pairs import uneven_losses
from realcomm_data.audit.shortcuts import NUMERIC, shortcut_table


def audit(target, **options):
    return rc.run_audit(target, jobs=1, **options)


def samples(corpus, name):
    return soundfile.read(corpus / f"{name}.wav")[0]


def test_a_clean_corpus_and_its_release_have_no_errors(corpus, release):
    for result in map(audit, (corpus, release)):
        assert error_codes(result) == []
        assert set(result.pairs["pair_status"]) == {"matched"}


def test_each_wrong_pair_is_told_apart(mini):
    noise = np.random.default_rng(0).normal(0, 0.02, 2 * RATE)
    write_audio(mini / "calls/take000.wav", samples(mini, "calls/take005"))
    write_audio(mini / "calls/take001.wav", noise)
    write_audio(mini / "calls/take002.wav", samples(mini, "calls/take002")[RATE:])
    write_audio(mini / "calls/take003.wav", samples(mini, "calls/take003")[::2])
    write_audio(mini / "calls/take004.wav", 0 * noise)
    edit_rows(mini, "calls", {0: {"review": "keep"}, 6: {"end": "60"}, 7: {"channel": "right"}})
    found = {finding.row - 2: finding for finding in audit(mini).findings if finding.row}
    codes = [
        "pair-mismatch",
        "pair-mismatch",
        "pair-truncated",
        "pair-mismatch",
        "audio-silent",
        "audio-truncated",
        "schema",
    ]
    assert [found[index].code for index in sorted(found)] == codes
    assert "is s05" in found[0].message
    assert "noise" in found[1].message
    assert "8000 Hz" in found[3].message


def test_a_doubt_is_a_warning_until_someone_listens(mini):
    heard = samples(mini, "calls/take000")
    write_audio(mini / "calls/take000.wav", 0.25 * heard + np.random.default_rng(0).normal(0, 0.012, len(heard)))
    result = audit(mini)
    assert [finding.row for finding in coded(result.findings, "pair-doubtful")] == [2]
    assert result.ok
    edit_rows(mini, "calls", {0: {"review": "keep"}})
    assert not coded((result := audit(mini)).findings, "pair-doubtful")
    assert (result.pairs["pair_status"] == "kept").sum() == 1


def test_the_same_sentence_by_a_similar_voice_is_another_utterance(mini):
    original = samples(mini, "digital/s00")
    write_audio(mini / "digital/s01.wav", clone := np.concatenate([original[:12_000], voice(50)[12_000:]]))
    for take in ("000", "001"):
        write_audio(mini / f"calls/take{take}.wav", over_a_line(clone, int(take)))
    (finding,) = coded(audit(mini).findings, "pair-mismatch")
    assert finding.ids[1:] == ("s00", "s01")


def test_leaks_by_sound_and_their_exceptions(mini):
    (mini / "manifests/calls.csv").unlink()
    shutil.copy(mini / "digital/s00.wav", mini / "digital/s08.wav")
    write_m4a(mini / "digital/s10.wav", np.pad(0.2 * samples(mini, "digital/s02")[2000:], 5000))
    shutil.copy(mini / "digital/s04.wav", mini / "digital/s05.wav")
    result = audit(mini)
    assert {frozenset(f.ids) for f in coded(result.findings, "leak-audio")} >= {
        frozenset(p) for p in (("s00", "s08"), ("s02", "s10"))
    }
    assert coded(result.findings, "label-conflict")[0].ids == ("s04", "s05")
    add_to_recipe(mini, '[audit]\ndistinct = [["s10", "s02"], ["s00", "s08"]]')
    assert {frozenset(f.ids) for f in coded(audit(mini).findings, "leak-audio")} == {frozenset(("s00", "s08"))}


def test_overlap_outside_group_by_is_a_warning_that_the_card_repeats(mini, tmp_path):
    edit_rows(mini, "sources", {11: {"text": "Sentence 0!"}})
    assert error_codes(audit(mini)) == ["leak-group"]
    add_to_recipe(mini, '[split]\ngroup_by = ["speaker_id"]')
    (warning,) = coded(rc.build_release(mini, tmp_path / "out", jobs=1).findings, "group-overlap")
    assert warning.message in (tmp_path / "out/README.md").read_text()


def test_coverage_names_holes_imbalance_and_unmatched_denoising(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    edit_rows(copy, "calls", {index: {"review": "drop"} for index in (0, 10, 20)})
    messages = " ".join(finding.message for finding in coded(audit(copy).findings, "coverage"))
    assert all(phrase in messages for phrase in ("lacks 3 calls", "1 bonafide, 4 spoof", "3 calls with no partner"))


def test_anyone_s_table_and_training_audio(mini, release, tmp_path):
    write_audio(
        tmp_path / "train/long.flac", np.concatenate([voice(70, 20), samples(mini, "digital/s08"), voice(71, 20)])
    )
    write_audio(tmp_path / "train/short.wav", over_a_line(samples(mini, "digital/s09")))
    write_audio(tmp_path / "train/fine.wav", samples(mini, "digital/s00"))
    found = coded(audit(mini, against=tmp_path / "train").findings, "leak-audio")
    assert [finding.ids for finding in found] == [("s08",), ("s09",)]
    rows = [("train/short.wav", "train"), ("corpus/digital/s09.wav", "eval"), ("train/fine.wav", "eval")]
    write_rows(tmp_path / "list.csv", [{"Path": path, "Split": split} for path, split in rows])
    assert [set(f.paths) for f in audit(tmp_path / "list.csv").findings] == [{rows[0][0], rows[1][0]}]
    write_audio(tmp_path / "other/a.wav", voice(16, 1.8))
    assert [f.ids for f in coded(audit(release, against=tmp_path / "other").findings, "leak-audio")] == [("s16",)]


@pytest.mark.parametrize("shift", [0, 2])
def test_a_shortcut_is_found_and_a_source_s_many_calls_count_once(shift):
    flagged = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        sources = pd.DataFrame(rng.normal(size=(60, len(NUMERIC))), columns=NUMERIC)
        sources = sources.assign(source_id=sources.index, label=["bonafide", "spoof"] * 30, original_codec="pcm")
        sources["leading_silence_s"] += shift * (sources["label"] == "spoof")
        table = shortcut_table(pd.concat([sources] * 40, ignore_index=True).assign(domain="call", configuration="ltm"))
        flagged += table["feature"][table["shortcut"]].tolist()
        assert (table["eer"][table["feature"] == "original_codec"] == 0.5).all()
    assert flagged == ["leading_silence_s"] * (10 if shift else 0)


def test_a_sample_rate_between_the_others_is_a_shortcut():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, len(NUMERIC))), columns=NUMERIC).assign(
        source_id=range(60), label=["bonafide", "spoof"] * 30, original_codec="pcm", domain="digital", configuration=""
    )
    table = shortcut_table(rows.assign(original_sample_rate=[16_000, 22_050, 44_100, 22_050] * 15))
    assert table.loc[table["shortcut"], ["feature", "eer"]].to_numpy().tolist() == [["original_sample_rate", 0]]


def test_a_condition_that_loses_one_label_is_reported():
    calls = pd.DataFrame({"label": ["bonafide", "spoof"] * 40, "condition": ["a"] * 40 + ["b"] * 40, "id": range(80)})
    calls["lost"] = calls.index.isin([*range(1, 20, 2), *range(40, 50)])
    assert [finding.message[:41] for finding in uneven_losses(calls)] == ["a: 0 of 20 bonafide, 10 of 20 spoof calls"]


@pytest.mark.extended
def test_the_page_plays_its_cases_and_keeps_text_as_text(mini, tmp_path, cli, page):
    shutil.copy(mini / "calls/take002.wav", mini / "calls/<b id=x>.wav")
    edit_rows(mini, "calls", {0: {"path": "calls/<b id=x>.wav"}})
    assert cli("audit", mini, "--html", tmp_path / "audit.html", "--jobs", 1).exit_code == 1
    page.goto((tmp_path / "audit.html").as_uri())
    assert "<b id=x>" in page.inner_text("#findings")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
    lengths = page.evaluate(
        "Promise.all([...document.querySelectorAll('audio')].map(a => new Promise((done, fail) => {"
        "a.onloadedmetadata = () => done(a.duration); a.onerror = fail; a.preload = 'auto'; a.load()})))"
    )
    assert lengths == pytest.approx(
        [len(samples(mini, name)) / RATE for name in ("calls/take002", "digital/s00", "digital/s02")], abs=0.01
    )
