import json

import pytest
from factory import coded, read_rows, write_rows

import realcomm_data as rc

pytestmark = pytest.mark.extended


def test_one_audit_names_every_planted_fault(rig):
    corpus = rig("faulty", "--size", "tiny", "--seed", "5", "--faults", "audio", "leaks", "metadata")
    findings = rc.run_audit(corpus).findings
    for fault in json.loads((corpus / "truth.json").read_text())["faults"]:
        codes = {fault["code"], "leak-suspected"} if fault.get("how") == "handset call" else {fault["code"]}
        assert any(f.code in codes and {*f.ids, *f.paths} >= set(fault["names"]) for f in findings), fault


def test_a_recorder_s_long_calls_are_cut_where_the_truth_is(rig, tmp_path):
    corpus = rig("uncut", "--size", "tiny", "--seed", "5", "--uncut", "2")
    sources = [row | {"path": corpus / row["path"]} for row in read_rows(corpus / "manifests/sources.csv")]
    write_rows(tmp_path / "manifests/sources.csv", sources)
    (tmp_path / "recipe.toml").write_bytes((corpus / "recipe.toml").read_bytes())
    for truth in json.loads((corpus / "truth.json").read_text())["recordings"]:
        condition = {key: truth[key] for key in ("route", "injection", "mode", "denoising")}
        result = rc.ingest_recordings(tmp_path, corpus / truth["path"], **condition)
        assert coded(result.findings, "not-found")[0].ids == (truth["skipped"],)
        for row in result.added.itertuples():
            starts = [span["start"] for span in truth["spans"] if span["source_id"] == row.source_id]
            assert min(abs(float(row.start) + 0.1 - start) for start in starts) < 0.05


def test_real_loudspeaker_recordings_are_accepted(shared, tmp_path):
    pairs = list(enumerate(read_rows(shared / "data/pairs/index.csv")))
    about = {"label": "bonafide", "language": "en", "split": "test"}
    condition = {"route": "iphone->vivo", "injection": "ota", "mode": "speakerphone", "denoising": "off"}
    for table, column, cells in (("sources", "source_file", about), ("calls", "file", condition)):
        rows = [{"source_id": f"p{n}", "path": shared / "data/pairs" / pair[column], **cells} for n, pair in pairs]
        write_rows(tmp_path / f"manifests/{table}.csv", rows)
    assert (rc.run_audit(tmp_path).pairs["pair_status"] != "wrong").sum() >= 12


def test_no_two_public_recordings_are_called_the_same(shared, tmp_path):
    paths = [
        shared / "data" / name / row["file"]
        for name in ("human", "tts")
        for row in read_rows(shared / "data" / name / "index.csv")
    ]
    write_rows(tmp_path / "all.csv", [{"path": path, "split": f"part{n}"} for n, path in enumerate(paths)])
    result = rc.run_audit(tmp_path / "all.csv")
    assert (len(result.rows), result.ok) == (485, True)
