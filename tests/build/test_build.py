import io
import json
import os
import re
import shutil

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from factory import add_to_recipe, coded, edit_rows, read_rows, release_files, write_audio, write_rows
from huggingface_hub import DatasetCard
from jsonschema import Draft202012Validator

import realcomm_data as rc
from realcomm_data.build import inspect
from realcomm_data.listening import clips
from realcomm_data.schema import load_schema

datasets.config.USE_PARQUET_EXPORT = False


@pytest.fixture
def out(tmp_path):
    return tmp_path / "release"


@pytest.fixture
def stock(tmp_path):
    def load(folder, config=None, **options):
        loaded = datasets.load_dataset(str(folder), config, cache_dir=str(tmp_path / "cache"), **options)
        return loaded.cast_column("audio", datasets.Audio(decode=False))

    return load


def build(corpus, out, **options):
    return rc.build_release(corpus, out, **{"jobs": 1} | options)


def pcm(source):
    return soundfile.read(io.BytesIO(source) if isinstance(source, bytes) else source, dtype="int16")[0]


def assert_holds_corpus(loaded, corpus):
    sources = {row["source_id"]: row for row in read_rows(corpus / "manifests/sources.csv")}
    key = ("source_id", "route", "injection", "mode", "denoising")
    expected = {
        tuple(row.get(k) or None for k in key): row["path"]
        for row in [*sources.values(), *read_rows(corpus / "manifests/calls.csv")]
    }
    for split, rows in loaded.items():
        for row in rows:
            assert np.array_equal(pcm(row["audio"]["bytes"]), pcm(corpus / expected.pop(tuple(row[k] for k in key))))
            assert (split, ["spoof", "bonafide"][row["label"]]) == tuple(
                sources[row["source_id"]][k] for k in ("split", "label")
            )
    assert not expected


@pytest.mark.parametrize("streaming", [False, True])
def test_stock_datasets_returns_every_sample(corpus, release, stock, streaming):
    assert_holds_corpus(stock(release, "all", streaming=streaming), corpus)


@pytest.mark.extended
def test_real_speech_comes_back_through_stock_datasets_and_torchcodec(small_corpus, small_release, stock, tmp_path):
    for streaming in (False, True):
        assert_holds_corpus(stock(small_release, "all", streaming=streaming), small_corpus)
    assert {name: len(rows) for name, rows in stock(small_release).items()} == {"train": 352, "dev": 176, "test": 672}
    pytest.importorskip("torchcodec")
    row = datasets.load_dataset(str(small_release), "digital", split="dev", cache_dir=str(tmp_path / "cache"))[0]
    decoded = row["audio"].get_all_samples()
    assert decoded.sample_rate == 16_000
    assert np.array_equal(decoded.data[0].numpy() * 32768, pcm(small_corpus / f"digital/{row['id']}.wav"))


def test_configs_filters_and_the_row_schema(release, stock):
    calls = stock(release, split="test", filters=[("denoising", "==", "on")])
    assert (len(calls), set(calls["domain"]), calls.features["label"].names) == (32, {"call"}, ["spoof", "bonafide"])
    assert set(zip(calls["route"], calls["route_novelty"], strict=True)) == {
        ("samsung->iphone", "seen_route"),
        ("iphone->vivo", "unseen_device"),
    }
    assert {name: len(rows) for name, rows in stock(release, "digital").items()} == {"train": 8, "dev": 8, "test": 8}
    validator = Draft202012Validator(load_schema("row"))
    for row in stock(release, "all", split="dev"):
        validator.validate(row)


def test_the_card_is_valid_and_its_example_runs(release, monkeypatch, capsys, tmp_path):
    card = DatasetCard.load(release / "README.md")
    assert (card.data.license, card.data.language) == ("cc0-1.0", ["en", "zh"])
    assert "Simulated" in card.text[:60]
    assert "| test | call | 80 | 40 | 40 | 8 |" in card.text
    monkeypatch.chdir(release)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("s16__")


def test_users_text_stays_text_and_only_listed_columns_are_published(mini, out):
    edit_rows(mini, "sources", {1: {"generator": "a|<script>", "accent": "=1+1", "secret": "hush-hush"}})
    (mini / "recipe.toml").write_text(
        'name = "x: [y](z)"\ngenerators = ["a|<script>", "F5-TTS", "MaskGCT"]\n[release]\ncolumns = ["accent"]'
    )
    build(mini, out)
    card = DatasetCard.load(out / "README.md")
    assert card.data.pretty_name == "x: [y](z)"
    assert r"| a\|&lt;script> |" in card.text
    assert rc.load(out, split="train", source_id="s01")[0]["accent"] == "=1+1"
    assert not any(b"hush" in data for data in release_files(out).values())
    edit_rows(mini, "calls", {0: {"accent": "from take000.wav"}})
    with pytest.raises(rc.DataError, match="file name"):
        build(mini, out, skip_bad=True)


def test_the_bytes_depend_on_neither_jobs_nor_row_order_nor_place(mini, out, tmp_path):
    build(mini, out)
    moved = shutil.move(mini, tmp_path / "elsewhere")
    for table in ("sources", "calls"):
        write_rows(path := moved / f"manifests/{table}.csv", read_rows(path)[::-1])
    build(moved, tmp_path / "again", jobs=2)
    assert release_files(out) == release_files(tmp_path / "again")


def test_a_rebuild_writes_only_what_changed_and_is_fresh(mini, out, stock, tmp_path):
    build(mini, out)
    assert len(stock(out, split="train")) == 4
    assert build(mini, out).shards_written == 0

    before = (path := mini / "calls/take000.wav").stat()
    write_audio(path, louder := pcm(path) * np.int16(2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    edit_rows(mini, "calls", {3: {"review": "drop"}})
    edit_rows(mini, "sources", {4: {"text": "corrected"}})
    assert build(mini, out).shards_written == 3
    rows = stock(out, split="train")
    assert len(rows) == 3
    assert np.array_equal(pcm(rows[0]["audio"]["bytes"]), louder)
    build(mini, tmp_path / "cold")
    assert release_files(out) == release_files(tmp_path / "cold")

    shutil.rmtree(mini)
    assert len(pcm(stock(shutil.move(out, tmp_path / "moved"), split="dev")[0]["audio"]["bytes"])) > 16_000


def test_a_flipped_byte_is_named_and_mended(mini, out, cli):
    build(mini, out)
    whole, shard = release_files(out), sorted(out.glob("data/*"))[0]
    data = bytearray(shard.read_bytes())
    data[5000] ^= 1
    shard.write_bytes(data)
    result = cli("audit", out, "--jobs", 1, "--json")
    assert (result.exit_code, result.json["findings"][0]["paths"]) == (1, [f"data/{shard.name}"])
    assert build(mini, out).shards_written == 1
    assert release_files(out) == whole


def test_errors_stop_it_and_skip_bad_counts_them(mini, out, cli):
    edit_rows(mini, "calls", {0: {"denoising": "maybe"}})
    (mini / "digital/s04.wav").write_bytes(b"")
    shutil.copy(mini / "calls/take002.wav", mini / "calls/take001.wav")
    result = cli("build", mini, "--out", out, "--jobs", 1, "--json")
    assert {f["code"] for f in result.json["findings"] if f["severity"] == "error"} >= {
        "schema",
        "audio-unreadable",
        "pair-mismatch",
    }
    assert (result.exit_code, out.exists(), (mini / "manifests/splits.csv").exists()) == (1, False, False)
    assert build(mini, out, skip_bad=True).left_out == {
        "schema": 1,
        "audio-unreadable": 1,
        "pair-mismatch": 1,
        "source left out": 1,
    }
    assert "| pair-mismatch | 1 |" in (out / "README.md").read_text()
    assert len({pq.read_schema(path) for path in out.glob("data/*")}) == 1

    edit_rows(mini, "calls", {3: {"route": "iphone->vivo"}})
    with pytest.raises(rc.DataError, match="vivo"):
        build(mini, out, skip_bad=True)


def test_nothing_of_the_user_s_is_lost(mini, out, cli):
    out.mkdir()
    (out / "README.md").write_text("mine")
    assert cli("build", mini, "--out", out).exit_code == cli("build", mini, "--out", mini).exit_code == 2
    assert release_files(out) == {"README.md": b"mine"}
    (out / "README.md").unlink()
    build(mini, out)
    (out / "data/notes.parquet").write_text("mine")
    (out / "README.md").write_text(edited := (out / "README.md").read_text().replace("## Limits", "## Mine"))
    (kept,) = coded(build(mini, out).findings, "card-edited")[0].paths
    assert ((out / kept).read_text(), (out / "data/notes.parquet").read_text()) == (edited, "mine")


def test_the_far_end_s_channel_is_taken_and_recorded(mini, out):
    far = pcm(mini / "calls/take000.wav")
    near = np.resize(pcm(mini / "digital/s07.wav"), len(far))
    write_audio(mini / "calls/take000.wav", np.column_stack([near, far]))
    build(mini, out)
    row = rc.load(out, split="train")[0]
    assert row["channel"] == "1"
    assert np.array_equal(row["audio"] * 32768, far)


def test_wav_at_another_rate_and_sources_alone(mini, out, stock):
    add_to_recipe(mini, '[audio]\nformat = "wav"\nsample_rate = 8000')
    build(mini, out)
    info = soundfile.info(io.BytesIO(stock(out, split="test")[0]["audio"]["bytes"]))
    assert (info.format, info.samplerate) == ("WAV", 8000)
    (mini / "manifests/calls.csv").unlink()
    build(mini, out)
    assert set(stock(out, split="test")["domain"]) == {"digital"}


def test_a_newer_format_is_refused_by_name(mini, out):
    build(mini, out)
    (path := out / "release.json").write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    for use in (lambda: rc.load(out, split="test"), lambda: build(mini, out), lambda: rc.run_audit(out, jobs=1)):
        with pytest.raises(rc.DataError, match="format version 99"):
            use()


def test_shards_written_early_change_nothing_and_no_file_is_decoded_twice(corpus, release, out, tmp_path, monkeypatch):
    monkeypatch.setattr(inspect, "WAVE_PER_WORKER", 30)
    decoded, open_recording = [], clips.open_recording
    monkeypatch.setattr(
        clips, "open_recording", lambda path, *rest: (decoded.append(path), open_recording(path, *rest))[1]
    )
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    build(copy, out)
    assert release_files(out) == release_files(release)
    assert len(decoded) == len(set(decoded)) == 184

    shutil.copy(copy / "calls/take120.wav", copy / "calls/take159.wav")
    with pytest.raises(rc.DataError, match="take159"):
        build(copy, tmp_path / "other")
    assert release_files(tmp_path / "other") == {}
    assert build(copy, tmp_path / "other", skip_bad=True).left_out == {"pair-mismatch": 1}
