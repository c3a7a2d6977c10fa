import re
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from factory import RATE, add_to_recipe, coded, over_a_line, read_rows, voice, write_audio, write_m4a, write_rows

import realcomm_data as rc

SWITCHES = '[switches]\nmate70pro = ["ltm"]\niphone = []\nsamsung = []\noppo = []\nvivo = []'
WIRED = {"route": "vivo->iphone", "injection": "ltm", "denoising": "not_available"}


def source(corpus, name):
    return soundfile.read(corpus / f"digital/{name}.wav")[0]


def test_a_long_call_is_cut_and_built(mini, tmp_path):
    parts, starts = [0.2 * np.sin(np.arange(2 * RATE) * 0.18), voice(99, 3)], {}
    for name in ("s10", "s08", "s10", "s11"):
        parts.append(np.zeros(RATE))
        starts.setdefault(name, []).append(sum(map(len, parts)) / RATE * 1.0002)
        parts.append(source(mini, name))
    heard = soxr.resample(over_a_line(np.concatenate(parts), lead_s=0), RATE, 48_000 * 1.0002)
    write_m4a(path := mini / "recordings/张三@13800138000.m4a", heard, 48_000, title="13800138000")

    result = rc.ingest_recordings(mini, path, **WIRED, jobs=1)
    assert sorted(result.added["source_id"]) == ["s08", "s10", "s11"]
    for row in read_rows(mini / result.table):
        assert min(abs(float(row["start"]) + 0.1 - start) for start in starts[row["source_id"]]) < 0.03
        assert float(row["end"]) - float(row["start"]) == pytest.approx(
            len(source(mini, row["source_id"])) / RATE + 0.2, abs=0.04
        )
    assert [(f.code, f.ids) for f in result.findings] == [("replayed", ("s10",)), ("not-found", ("s09",))]

    again = rc.ingest_recordings(mini, path.parent, **WIRED, jobs=1)
    assert (again.table, again.already_listed) == (None, 3)
    with pytest.raises(rc.DataError, match="is listed as"):
        rc.ingest_recordings(mini, path, **WIRED | {"route": "vivo->mate70pro"}, jobs=1)
    rc.build_release(mini, tmp_path / "release", jobs=1)
    calls = rc.load(tmp_path / "release", split="test", route="vivo->iphone").metadata
    assert calls["offset_s"].tolist() == pytest.approx([0.1] * 3, abs=0.03)
    for file in filter(lambda file: file.is_file(), (tmp_path / "release").rglob("*")):
        assert not any(
            secret.encode() in file.read_bytes() for secret in ("13800138000", "张三", "recordings/", str(tmp_path))
        )


def test_a_held_out_device_is_refused_at_ingest(mini):
    write_audio(path := mini / "new.wav", over_a_line(source(mini, "s00")))
    with pytest.raises(rc.DataError, match="vivo is held out"):
        rc.ingest_recordings(mini, path, **WIRED, jobs=1)
    assert len(list((mini / "manifests").iterdir())) == 2


def test_plan_lists_only_what_is_missing(mini, cli):
    assert "[switches]" in cli("plan", mini).output
    add_to_recipe(mini, SWITCHES)
    first = rc.plan_calls(mini)
    assert first.checklist.groupby("split").size().to_dict() == {"train": 25, "dev": 25, "test": 24}
    todo = first.checklist.query("route == 'vivo->iphone' and injection == 'ltm'").iloc[0]
    played = soundfile.read(mini / "plan" / todo["playlist"])[0]
    cues = read_rows((mini / "plan" / todo["playlist"]).with_suffix(".csv"))
    for cue in cues:
        assert np.array_equal(
            played[round(float(cue["start"]) * RATE) : round(float(cue["end"]) * RATE)], source(mini, cue["source_id"])
        )

    first.path.write_text(first.path.read_text() + "ticked")
    left = np.random.default_rng(0).normal(
        0, 0.05, len(heard := over_a_line(played[: round(float(cues[-1]["start"]) * RATE)]))
    )
    write_audio(mini / "call.wav", np.column_stack([left, heard]))
    result = cli(
        "ingest", mini, mini / "call.wav", *(f"--{key}={value}" for key, value in WIRED.items()), "--jobs=1", "--json"
    )
    assert [row["channel"] for row in result.json["added"]] == ["1"] * 3
    todo = rc.plan_calls(mini).checklist.query("route == 'vivo->iphone' and injection == 'ltm'").iloc[0]
    assert [cue["source_id"] for cue in read_rows((mini / "plan" / todo["playlist"]).with_suffix(".csv"))] == [
        cues[-1]["source_id"]
    ]
    assert first.path.exists()


def test_clips_are_added_by_their_paths(mini):
    for name in ("vivo_to_iphone/ota_handset/on/s08", "Vivo_to_Mate70Pro/ltm/not_available/s09", "other"):
        write_audio(mini / f"cut/{name}.wav", [0.1])
    pattern = "{caller}_to_{receiver}/{configuration}/{denoising}/{source_id}.wav"
    assert coded(rc.ingest_clips(mini, mini / "cut", pattern).findings, "pattern")[0].paths == ("cut/other.wav",)
    added = {"s08__vivo_to_iphone-ota_handset-on", "s09__vivo_to_mate70pro-ltm-not_available"}
    assert added < set(rc.validate_corpus(mini).calls["id"])
    assert rc.ingest_clips(mini, mini / "cut", pattern).table is None


def test_sources_come_from_folders_and_seed_tts_lists(tmp_path, cli):
    rc.init_corpus(corpus := tmp_path / "corpus")
    for number, name in enumerate(("wavs/a", "wavs/b", "prompts/p", "more/c.1")):
        write_audio(tmp_path / f"eval/{name}.wav", voice(number))
    shutil.copytree(tmp_path / "eval/wavs", tmp_path / "f5")
    (meta := tmp_path / "eval/meta.lst").write_text("a|Hi.|prompts/p.wav|=One\nb|Hi.|prompts/p.wav|Two|wavs/b.wav\n")
    for words in (
        [meta],
        [meta, tmp_path / "f5", "--generator", "f5-tts"],
        [tmp_path / "eval/more", "--label", "real"],
        [meta],
    ):
        assert cli("ingest", corpus, *words, "--language", "en").exit_code == 0
    sources = rc.validate_corpus(corpus).sources.set_index("source_id").sort_index()
    assert list(sources.index) == ["F5-TTS-a", "F5-TTS-b", "a", "b", "c.1"]
    assert sources.loc["F5-TTS-a", ["label", "text", "prompt_id"]].tolist() == ["spoof", "=One", "p"]
    assert cli("ingest", corpus, tmp_path / "f5").exit_code == 2


def test_a_source_named_by_a_recorder_gets_another_id(mini):
    for name in ("张三@13800138000_20260101120000", "Call 415-555-0100", "1688-142285-0003", "take 2"):
        write_audio(mini / f"new/{name}.wav", [0.1])
    added = rc.ingest_sources(mini, mini / "new", label="bonafide", language="zh").added["source_id"]
    assert sorted(name[0] if len(name) == 13 else name for name in added) == ["1688-142285-0003", "s", "s", "take_2"]


def test_what_contradicts_the_corpus_is_not_added(mini):
    write_audio(mini / "new/s08.wav", [0.1])
    with pytest.raises(rc.DataError, match="both a switch and none"):
        rc.ingest_clips(mini, mini / "new", "{source_id}.wav", route="samsung->vivo", injection="ltm", denoising="on")
    with pytest.raises(rc.DataError, match='language is "en", not "zh"'):
        rc.ingest_sources(mini, mini / "digital/s00.wav", label="bonafide", language="zh")
    assert len(list((mini / "manifests").iterdir())) == 2


@pytest.mark.parametrize(
    "name",
    [
        *("Call_(555)_010-0003", "Zelda_555-0102", "555_010_0003", "+44_20_7946_0000", "Mum 06 39 98 12 34"),
        *("021-55501234", "通话录音_95550123", "call-5550102", "Ana 555 010 203", "5550 1234"),
    ],
)
def test_a_phone_number_is_no_source_id_and_its_clip_is_still_found(tmp_path, name):
    rc.init_corpus(corpus := tmp_path / "corpus")
    for folder in ("sources", "clips"):
        write_audio(tmp_path / f"{folder}/{name}.wav", voice(0))
    (public,) = rc.ingest_sources(corpus, tmp_path / "sources", label="bonafide", language="en").added["source_id"]
    assert re.fullmatch("s[0-9a-f]{12}", public)
    assert rc.ingest_clips(corpus, tmp_path / "clips", "{source_id}.wav", **WIRED).added["source_id"][0] == public


def test_speech_corpora_keep_their_ids_and_are_ungrouped_until_given_speakers(tmp_path):
    names = ["LJ001-0001", "1272-128104-0000", "19-198-0001", "LA_E_1234567", "6098_57837_000008_000000", "p225_001"]
    rc.init_corpus(corpus := tmp_path / "corpus")
    for number, name in enumerate(names):
        write_audio(tmp_path / f"sources/{name}.wav", voice(number))
    with pytest.raises(rc.DataError, match="add --language") as refused:
        rc.ingest_sources(corpus, tmp_path / "sources", label="bonafide")
    assert len(refused.value.findings) == 1
    table = corpus / rc.ingest_sources(corpus, tmp_path / "sources", label="bonafide", language="en").table
    assert sorted(coded(rc.validate_corpus(corpus).findings, "ungrouped")[0].ids) == sorted(names)
    rc.build_release(corpus, tmp_path / "release", jobs=1)
    assert "nothing keeps the speakers" in (tmp_path / "release/README.md").read_text(encoding="utf-8")
    assert "speaker_id" in read_rows(table)[0]
    write_rows(table, [row | {"speaker_id": "one"} for row in read_rows(table)])
    assert not coded(rc.validate_corpus(corpus).findings, "ungrouped")


def test_a_playlist_is_not_taken_for_its_recording(mini):
    add_to_recipe(mini, SWITCHES)
    rc.split_corpus(mini, jobs=1)
    playlist = mini / "plan" / rc.plan_calls(mini).checklist["playlist"].iloc[-1]
    with pytest.raises(rc.DataError, match="this is what to play"):
        rc.ingest_recordings(mini, playlist, **WIRED, jobs=1)
