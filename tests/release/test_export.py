import csv
import errno
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from releases import changed, flip_a_byte, samples_of, stock_rows

import realcomm_data as rc
from realcomm_data.release import export
from realcomm_data.release.manifest import read_manifest

TEXT = 'two\nlines, "quoted"\u2028好'


@pytest.fixture(scope="module")
def awkward(release, tmp_path_factory):
    """Names with spaces, speakers that sort unlike their utterances, and a line break in the text."""

    def edit(rows):
        speakers = np.resize(["a", "a-b", "a b", "007"], len(rows))
        return rows.assign(
            text=TEXT, speaker_id=speakers, generator=rows["generator"].replace(r".+", "My TTS", regex=True)
        )

    shards = read_manifest(release).shards
    kept = [*[s for s in shards if s.split == "test"][:3], next(s for s in shards if s.split == "dev")]
    return changed(release, tmp_path_factory.mktemp("awkward"), kept.__contains__, edit)


@pytest.fixture(scope="module")
def rows(awkward):
    return {row["id"]: row | {"label": ["spoof", "bonafide"][row["label"]]} for row in rc.load(awkward, "all", "test")}


@pytest.fixture
def exported(awkward, tmp_path):
    return lambda format: rc.export_release(awkward, format, tmp_path / "my export", config="all").folder


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def check(rows, listed, ending="FLAC"):
    """`listed` has the id, label and audio file of each row."""
    listed = list(listed)
    assert sorted(name for name, _, _ in listed) == sorted(rows)
    for name, label, path in listed:
        assert label == rows[name]["label"]
        assert soundfile.info(path).format == ending
        assert np.array_equal(soundfile.read(path, dtype="float32")[0], rows[name]["audio"])


def test_asvspoof2019(exported, rows):
    out = exported("asvspoof2019")
    trials = [line.split() for line in lines(out / "ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.eval.trl.txt")]
    check(rows, ((name, label, out / f"ASVspoof2019_LA_eval/flac/{name}.flac") for _, name, _, _, label in trials))
    assert {tuple(trial[2:]) for trial in trials} == {("-", "-", "bonafide"), ("-", "My_TTS", "spoof")}


def test_asvspoof5_from_a_wav_release(awkward, rows, tmp_path):
    wav = changed(awkward, tmp_path / "wav", audio={"format": "wav"})
    out = rc.export_release(wav, "asvspoof5", tmp_path / "out", config="all").folder
    trials = [line.split(" ") for line in lines(out / "ASVspoof5.eval.track_1.tsv")]
    assert {len(trial) for trial in trials} == {10}
    check(rows, ((trial[1], trial[8], out / f"flac_E_eval/{trial[1]}.flac") for trial in trials))
    assert lines(out / "keys/eval.tsv") == ["filename\tcm-label", *(f"{t[1]}\t{t[8]}" for t in trials)]


def test_arena(exported, rows):
    table = list(csv.DictReader(lines(exported("arena") / "test.csv")))
    check(rows, ((Path(row["file_name"]).stem, row["label"], row["file_name"]) for row in table))
    assert all(Path(row["file_name"]).is_absolute() for row in table)


def test_nemo(exported, rows):
    entries = [json.loads(line) for line in lines(exported("nemo") / "test_manifest.json")]
    check(rows, ((entry["id"], entry["label"], entry["audio_filepath"]) for entry in entries))
    assert all(e["text"] == TEXT and e["duration"] == len(rows[e["id"]]["audio"]) / 16_000 for e in entries)


def test_kaldi_is_sorted_as_kaldi_demands(exported, rows):
    folder = exported("kaldi") / "test"
    tables = {
        path.name: dict(line.split(" ", 1) for line in lines(path)) for path in folder.iterdir() if path.is_file()
    }
    assert all(list(table) == sorted(table, key=str.encode) for table in tables.values())
    assert [(u, s) for s, said in tables["spk2utt"].items() for u in said.split()] == list(tables["utt2spk"].items())
    names = {utterance: segment.split()[0] for utterance, segment in tables["segments"].items()}
    check(rows, ((name, tables["utt2label"][u], tables["wav.scp"][name]) for u, name in names.items()), "WAV")


@pytest.mark.extended  # `datasets` needs torchcodec to build an AudioFolder.
def test_datasets_reads_the_audiofolder(exported, rows, tmp_path):
    pytest.importorskip("torchcodec")
    out = exported("audiofolder")
    read = stock_rows(out, None, "test", cache_dir=tmp_path / "cache")
    assert [row["speaker_id"] for row in read] == [row["speaker_id"] for row in rows.values()]
    check(rows, ((row["id"], row["label"], row["audio"]["path"]) for row in read))
    assert stock_rows(out, None, "dev", cache_dir=tmp_path / "cache")


@pytest.mark.extended
def test_lhotse_reads_its_manifests(exported, rows):
    lhotse, out = pytest.importorskip("lhotse"), exported("lhotse")
    manifests = [lhotse.load_manifest(out / f"{kind}_test.jsonl.gz") for kind in ("recordings", "supervisions", "cuts")]
    lhotse.validate_recordings_and_supervisions(*manifests[:2], read_data=True)
    for cut, row in zip(manifests[2], rows.values(), strict=True):
        assert (cut.id, cut.supervisions[0].label, cut.supervisions[0].text) == (row["id"], row["label"], TEXT)
        assert np.array_equal(cut.load_audio()[0], row["audio"])


@pytest.mark.extended
def test_lhotse_reads_the_kaldi_folder(exported, rows):
    lhotse = pytest.importorskip("lhotse")
    recordings, supervisions, _ = lhotse.load_kaldi_data_dir(exported("kaldi") / "test", 16_000)
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    assert {supervision.text for supervision in supervisions} == {" ".join(TEXT.split())}
    assert all(np.array_equal(recordings[name].load_audio()[0], row["audio"]) for name, row in rows.items())


@pytest.mark.extended
def test_mlcroissant_validates_and_reads(exported, rows):
    dataset = pytest.importorskip("mlcroissant").Dataset(exported("croissant") / "croissant.json")
    assert not dataset.metadata.issues.errors
    read = {
        record[f"{part}/id"].decode(): samples_of(record[f"{part}/audio"]["bytes"])
        for part in ("digital-test", "call-test")
        for record in dataset.records(part)
    }
    assert read.keys() == rows.keys()
    assert all(np.array_equal(read[name], row["audio"]) for name, row in rows.items())


def test_the_command_writes_the_calls_and_overwrites_nothing(release, cli, tmp_path):
    words = ["export", release, "--format", "arena", "--split", "dev", "--out", tmp_path, "--json"]
    assert cli(*words).json["clips"] == {"dev": len(rc.load(release, split="dev"))}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.txt", "dev", "dev.csv"]
    (tmp_path / "dev.csv").write_text("mine")
    assert cli(*words).exit_code == 2
    assert (tmp_path / "dev.csv").read_text() == "mine"
    assert all(name in cli("export", "--help").stdout for name in export.FORMAT_NAMES)


def test_a_failed_export_leaves_nothing(awkward, tmp_path):
    escaping = changed(awkward, tmp_path / "escaping", edit=lambda rows: rows.assign(id="../" + rows["id"]))
    with pytest.raises(rc.DataError, match="names no file"):
        rc.export_release(escaping, "nemo", tmp_path / "out")
    flip_a_byte(next(escaping.glob("data/call-*")))
    with pytest.raises(rc.DataError, match="checksum"):
        rc.export_release(escaping, "nemo", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_full_disk_is_named(awkward, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(export, "write_file", full)
    with pytest.raises(rc.DataError, match="out: No space left on device, so nothing was exported"):
        rc.export_release(awkward, "nemo", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_what_a_killed_export_left_is_cleared(awkward, tmp_path):
    (tmp_path / ".unfinished/export/test/audio").mkdir(parents=True)
    rc.export_release(awkward, "nemo", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["README.txt", "test", "test_manifest.json"]
