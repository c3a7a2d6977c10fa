import itertools

import numpy as np
import pytest
import soundfile

import realcomm_data as rc
from realcomm_data.audio.align import align
from realcomm_data.audio.decode import RATE, read_audio, to_int16
from realcomm_data.audio.fingerprint import fingerprint
from realcomm_data.corpus.conditions import Condition, ring_conditions
from realcomm_data.demo.calls import SWITCHES, simulate
from realcomm_data.demo.folder import claim, replace_files
from realcomm_data.demo.speech import utterances
from realcomm_data.demo.voices import VOCODERS, speak
from realcomm_data.listening.twins import SUSPECTED
from realcomm_data.recipe import corpus_recipe


def test_the_invented_switches_give_realcomms_totals(tmp_path):
    rings = corpus_recipe(tmp_path)["rings"]
    assert [len(ring_conditions(rings[split], SWITCHES)) for split in ("train", "dev", "test")] == [44, 44, 42]


def test_the_matcher_tells_the_voices_apart_and_knows_them_after_a_call():
    def heard(samples):
        return fingerprint(to_int16(samples), phases=2)

    def likeness(part, whole):
        return align(part, whole).score

    voices = {f"demo {number}": speak(f"demo {number}") for number in range(8)}
    calls = simulate((Condition("samsung", "vivo", "ota_speakerphone", "on"), voices))
    prints = [heard(voice) for voice in voices.values()]
    assert max(likeness(*pair) for pair in itertools.combinations(prints, 2)) < SUSPECTED
    for own, call in enumerate(calls.values()):
        assert np.argmax([likeness(voice, heard(read_audio(call))) for voice in prints]) == own


def test_denoising_on_is_the_same_call_with_less_noise():
    tasks = [(Condition("oppo", "samsung", "ota_speakerphone", state), {"a": speak("a")}) for state in ("off", "on")]
    off, on = (read_audio(*simulate(task).values()) for task in tasks)
    assert np.corrcoef(off, on)[0, 1] > 0.7
    assert on[-RATE // 20 :].std() < 0.7 * off[-RATE // 20 :].std()


@pytest.mark.parametrize("name", VOCODERS)
def test_a_vocoder_replaces_only_the_top_band(name):
    voice = speak("a")
    before, change = (np.abs(np.fft.rfft(each))[1:].reshape(8, -1) for each in (voice, VOCODERS[name](voice) - voice))
    share = np.linalg.norm(change, axis=1) / np.linalg.norm(before, axis=1)
    assert share[:2].max() < 0.01
    assert share[4:].min() > 0.5


def test_speech_is_cut_up_only_when_files_are_few(tmp_path):
    long = np.concatenate([speak(name, 3) for name in "abc"])
    for name, samples in {"long": long, "copy": long, "one": speak("d"), "mute": 0 * long, "brief": long[:999]}.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    (tmp_path / "broken.wav").write_text("no audio")
    found, findings = utterances(tmp_path, 4, 9, skip=tmp_path / "out")
    assert sorted(len(each) / RATE for each in found) == [2, 3, 3, 3]
    assert [(finding.code, finding.severity) for finding in findings] == [("audio-unreadable", "warning")]
    assert sorted(len(each) / RATE for each in utterances(tmp_path, 2, 2, skip=tmp_path / "out")[0]) == [2, 3]


def test_too_little_speech_is_refused_before_anything_is_written(tmp_path, cli):
    soundfile.write(tmp_path / "one.wav", speak("a"), RATE)
    result = cli("demo", "--out", tmp_path / "out", "--speech", tmp_path)
    assert result.exit_code == 2
    assert "the demo needs 6" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("out", [".", "thesis.txt"])
def test_a_folder_of_other_things_is_not_touched(tmp_path, cli, out):
    (tmp_path / "thesis.txt").write_text("mine")
    result = cli("demo", "--out", tmp_path / out)
    assert result.exit_code == 2
    assert "--out" in result.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("thesis.txt", "mine")]


def test_a_second_run_replaces_only_what_the_first_wrote(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in (tmp_path / "corpus").iterdir()}

    claim(tmp_path)
    replace_files(tmp_path, "corpus", {"kept": b"1", "stale": b"1", "stale but edited": b"1"})
    for name in ("added", "stale but edited"):
        (tmp_path / "corpus" / name).write_bytes(b"mine")
    claim(tmp_path)
    replace_files(tmp_path, "corpus", {"kept": b"2"})
    assert contents() == {"kept": b"2", "added": b"mine", "stale but edited": b"mine"}
    (tmp_path / "corpus/kept").write_bytes(b"mine")
    with pytest.raises(rc.UsageError, match="corpus/kept changed"):
        replace_files(tmp_path, "corpus", {"kept": b"3", "new": b"3"})
    assert contents() == {"kept": b"mine", "added": b"mine", "stale but edited": b"mine"}


@pytest.mark.extended
def test_the_demo_and_then_again_with_a_little_speech(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = cli("demo", "--jobs", 1, "--json")
    assert first.exit_code == 0
    assert [row["conditions"] for row in first.json["counts"]] == [44, 44, 42]
    assert {finding["code"] for finding in first.json["findings"]} <= {"few-groups"}
    eer = {(row["system"], row["domain"]): row["eer"] for row in first.json["results"] if row["by"] is None}
    assert len(eer) == 8
    assert eer["F", "digital"] < eer["F", "call"]
    assert "simulated" in (tmp_path / first.json["page"]).read_text()
    assert "stand-ins" in (tmp_path / first.json["release"] / "README.md").read_text()

    (tmp_path / "speech").mkdir()
    soundfile.write("speech/talk.wav", np.concatenate([speak(name, 3) for name in "abcdef"]), RATE)
    second = cli("demo", "--speech", "speech", "--jobs", 1)
    assert second.exit_code == 0
    assert "language labels are invented" in second.stdout
    assert len(rc.load("realcomm-demo/release", "digital", split="all")) == 6
    assert "audio-unlisted" not in second.stderr
