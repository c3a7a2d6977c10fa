import json
import shutil

import numpy as np
import pytest
import soundfile

import realcomm_data as rc
from realcomm_data.audio.decode import read_audio

NOISE = np.random.default_rng(0).normal(0, 0.1, 6001)


@pytest.fixture
def speech(tmp_path):
    for name, rate in {"a.wav": 16_000, "a.flac": 8_000, "深/b c.v2.wav": 44_100}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "in" / name, NOISE, rate)
    return tmp_path / "in"


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_each_output_is_what_its_plan_says(speech, tmp_path, cli):
    result = cli("augment", speech, "--out", tmp_path / "out", "--copies", 2, "--seed", 5, "--json")
    assert result.exit_code == 0
    stems = [stem + copy for stem in ("a.wav", "a.flac", "深/b c.v2") for copy in ("", ".copy2")]
    assert set(contents(tmp_path / "out")) == {stem + end for stem in stems for end in (".flac", ".flac.json")}
    for row in result.json["files"]:
        plan = json.loads((tmp_path / row["plan"]).read_text())
        source, rate = soundfile.read(row["source"])
        output, output_rate = soundfile.read(row["output"])
        assert output_rate == rate
        assert output == pytest.approx(rc.Augment().apply(plan, source, rate), abs=1 / 32768)
        assert plan["steps"] == rc.Augment(seed=5).draw(plan["source"], plan["epoch"])["steps"]
        assert str(tmp_path) not in json.dumps(plan)


def test_workers_and_the_folders_place_change_nothing(speech, tmp_path):
    rc.augment_files(speech, tmp_path / "one", jobs=1)
    rc.augment_files(shutil.move(speech, tmp_path / "moved"), tmp_path / "two", jobs=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len(contents(tmp_path / "one")) == 6


def test_a_second_run_redoes_only_what_changed(speech):
    out = speech / "out"
    rc.augment_files(speech, out)
    soundfile.write(speech / "a.wav", NOISE[::-1], 16_000)
    assert rc.augment_files(speech, out).files["reused"].tolist() == [True, False, True]
    (out / "a.flac.flac").unlink()  # As after a kill between the plan and the audio.
    assert rc.augment_files(speech, out).files["reused"].tolist() == [False, True, True]
    assert not rc.augment_files(speech, out, rc.Augment(seed=1)).files["reused"].any()


@pytest.mark.parametrize("name", ["a.wav.flac", "a.wav.flac.json"])
@pytest.mark.parametrize("after_a_run", [False, True])
def test_other_peoples_files_are_kept(speech, tmp_path, cli, name, after_a_run):
    out = tmp_path / "out"
    rc.augment_files(speech, out) if after_a_run else out.mkdir()
    (out / name).write_text("mine")
    before = contents(out)
    result = cli("augment", speech, "--out", out, "--seed", 1)
    assert result.exit_code == 1
    assert f"{name} is not" in result.stderr
    assert contents(out) == before


def test_inputs_are_never_replaced(speech):
    before = contents(speech)
    for paths in (speech, speech / "a.flac"):
        with pytest.raises(rc.UsageError, match="input"):
            rc.augment_files(paths, speech)
    assert contents(speech) == before


def test_a_bad_file_is_reported_and_the_rest_are_written(speech, tmp_path, cli):
    (speech / "empty.m4a").touch()
    (speech / "cut.wav").write_bytes((speech / "a.wav").read_bytes()[:5000])
    (speech / "gone.wav").symlink_to("nowhere")
    result = cli("augment", speech, "--out", tmp_path / "out", "--format", "wav", "--sample-rate", 16_000, "--json")
    assert result.exit_code == 1
    codes = [finding["code"] for finding in result.json["findings"]]
    assert codes == ["audio-truncated", "audio-unreadable", "audio-missing"]
    assert [soundfile.info(row["output"]).samplerate for row in result.json["files"]] == [16_000] * 3


@pytest.mark.parametrize(
    "words", [["missing"], ["--copies", 0], ["--format", "mp3"], ["--recipe", "mobil"], ["--jobs", 0]]
)
def test_wrong_usage_writes_nothing(speech, tmp_path, cli, words):
    assert cli("augment", speech, *words, "--out", tmp_path / "out").exit_code == 2
    assert not (tmp_path / "out").exists()


def test_long_audio_is_done_in_pieces_without_seams_or_repeats(tmp_path, monkeypatch):
    rate, piece = 16_000, 40_000
    tone = 0.3 * np.sin(np.arange(3 * piece) * 0.11)
    room = {"steps": [{"operation": "reverb", "rt60_s": 0.3, "direct_db": 0, "seed": 1}]}
    whole = rc.Augment().apply(room, tone, rate)
    for module in ("plans", "batch"):
        monkeypatch.setattr(f"realcomm_data.augment.{module}.PIECE", piece)
    assert rc.Augment().apply(room, tone, rate) == pytest.approx(whole, abs=0.01)
    hiss = rc.Augment().apply({"steps": [{"operation": "capture_noise", "snr_db": 20, "seed": 1}]}, tone, rate) - tone
    assert np.abs(np.corrcoef(hiss.reshape(3, -1)) - np.eye(3)).max() < 0.05
    assert hiss.reshape(3, -1).std(axis=1) == pytest.approx(tone.std() / 10, rel=0.05)

    # The second channel is silent for a whole piece, and is mixed in there too.
    soundfile.write(tmp_path / "two.wav", np.column_stack([tone, tone * (np.arange(len(tone)) > piece)]), rate)
    augment = rc.Augment({"scenarios": {"unchanged": 0}})
    output = rc.augment_files(tmp_path / "two.wav", tmp_path / "out", augment, jobs=1).files["output"][0]
    expected = augment(read_audio(tmp_path / "two.wav"), rate, key="two.wav")
    assert np.abs(soundfile.read(output)[0] - expected).max() <= 1 / 32768


def test_a_file_past_the_limit_is_refused(speech, tmp_path, monkeypatch):
    monkeypatch.setattr("realcomm_data.augment.batch.MOST_SAMPLES", len(NOISE) - 1)
    result = rc.augment_files(speech / "a.wav", tmp_path / "out", jobs=1)
    assert [finding.code for finding in result.findings] == ["too-large"]
    assert result.files.empty


@pytest.mark.extended
def test_recorders_formats(shared, tmp_path):
    result = rc.augment_files(shared / "data/formats", tmp_path, jobs=1)
    assert result.ok
    for row in result.files.itertuples():
        assert len(read_audio(tmp_path / row.output)) == pytest.approx(len(read_audio(shared / row.source)), abs=1)


@pytest.mark.extended
def test_a_dask_cluster_gives_the_same_files(speech, tmp_path):
    distributed = pytest.importorskip("distributed")
    rc.augment_files(speech, tmp_path / "local", jobs=1)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        assert rc.augment_files(speech, tmp_path / "cluster", scheduler=cluster.scheduler_address).ok
    assert contents(tmp_path / "local") == contents(tmp_path / "cluster")
