import csv
import io
import json

import openpyxl
import pandas as pd
import pytest
from factory import add_to_recipe, coded, edit_rows, error_codes, read_rows, write_audio, write_rows
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import realcomm_data as rc
from realcomm_data import tables
from realcomm_data.schema import bundled, load_schema

ROWS = [
    ["source_id", "text"],
    ["007", "你好，世界"],
    ["7", 'a "b", c; d'],
    ["NA", "=1+1"],
    ["1E5", ""],
    ["00004501", "x"],
]


def delimited(rows, delimiter=","):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def workbook(path):
    book = openpyxl.Workbook()
    for row in [["My sources"], [], *ROWS]:
        book.active.append(row)
    for cell in book.active["B"]:
        cell.data_type = "s"
    book.create_sheet("notes").append(["nothing"])
    book.save(path)


SAVED = {
    "gbk.csv": lambda path: path.write_bytes(delimited(ROWS).encode("gbk")),
    "utf16.tsv": lambda path: path.write_bytes(delimited(ROWS, "\t").encode("utf-16")),
    "bom.csv": lambda path: path.write_bytes(delimited(ROWS, ";").encode("utf-8-sig")),
    "title.csv": lambda path: path.write_bytes(
        delimited([["Text, of sources"], [], ROWS[0], ["", ""], *ROWS[1:], []]).encode()
    ),
    "lines.jsonl": lambda path: path.write_text(
        "\n".join(json.dumps(dict(zip(ROWS[0], r, strict=True))) for r in ROWS[1:])
    ),
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    SAVED[name](tmp_path / name)
    table, findings = tables.read_table(tmp_path / name, ROWS[0])
    assert ([list(table), *table.to_numpy().tolist()], findings) == (ROWS, [])


CELL = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\n,;\"'="), max_size=12).map(
    str.strip
)


@given(st.lists(st.tuples(CELL.filter(bool), CELL), max_size=6))
def test_what_is_written_is_read_back_and_is_no_formula(tmp_path_factory, rows):
    tables.write_csv(path := tmp_path_factory.mktemp("t") / "t.csv", pd.DataFrame(rows, columns=ROWS[0]))
    assert list(tables.read_table(path, ROWS[0])[0].itertuples(index=False, name=None)) == rows
    assert not any(cell[:1] in tuple("=+-@") for row in read_rows(path) for cell in row.values())


@given(st.binary(max_size=200), st.sampled_from(tables.SUFFIXES))
def test_any_bytes_give_rows_or_a_message_that_names_the_file(tmp_path_factory, data, suffix):
    (path := tmp_path_factory.mktemp("t") / f"t{suffix}").write_bytes(b"source_id,text\n" + data)
    try:
        findings = tables.read_table(path, ROWS[0])[1]
    except rc.DataError as error:
        findings = error.findings
    assert all(path.name in finding.message for finding in findings)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with open(path := tmp_path / "t.csv", "wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(rc.DataError, match="over the limit"):
        tables.read_table(path, ROWS[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_are_counted_whatever_ends_them(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    (path := tmp_path / "t.csv").write_bytes("a\r\nb\rc\n".encode(encoding))
    assert tables.read_text(path).split() == ["a", "b", "c"]
    path.write_bytes("a\rb\rc\nd\n".encode(encoding))
    with pytest.raises(rc.DataError, match="more than 3 rows"):
        tables.read_text(path)


def test_an_endless_line_is_refused_unparsed(tmp_path):
    (path := tmp_path / "t.csv").write_text(delimited(ROWS) + "," * 3 * tables.MAX_LINE_BYTES)
    with pytest.raises(rc.DataError, match="a line of over"):
        tables.read_table(path, ROWS[0])


def test_a_sheet_past_the_row_limit_is_refused(tmp_path, monkeypatch):
    workbook(path := tmp_path / "t.xlsx")
    monkeypatch.setattr(tables, "MAX_ROWS", len(ROWS))
    with pytest.raises(rc.DataError, match="has more than"):
        tables.read_table(path, ROWS[0])


def test_spellings_are_understood(mini):
    edit_rows(
        mini, "sources", {0: {"label": "bona fide", "language": "Mandarin", "generator": "N/A"}, 2: {"label": "Real"}}
    )
    typed = {"route": "Mate70 Pro → iPhone", "injection": "OtA", "mode": "Handset", "denoising": "N/A", "start": "0,05"}
    wired = {
        "injection": "Line-to-Microphone",
        "denoising": "unavailable",
        "path": "calls\\take001.wav",
        "end": "0:01.5",
    }
    edit_rows(mini, "calls", {0: typed, 1: wired, 2: {"route": "", "caller": "OPPO", "receiver": "Samsung"}})
    corpus = rc.validate_corpus(mini)
    assert corpus.findings == []
    assert corpus.sources.loc[0, ["label", "language", "generator"]].tolist() == ["bonafide", "zh", ""]
    assert corpus.calls["id"][0] == "s00__mate70pro_to_iphone-ota_handset-not_available"
    assert (corpus.calls["start"][0], corpus.calls["end"][1], corpus.calls["route"][2]) == (
        "0.05",
        "1.5",
        "oppo->samsung",
    )


def test_every_fault_is_reported_in_one_run(mini, cli):
    edit_rows(mini, "sources", {0: {"label": "1"}, 1: {"generator": "CosyVoise2"}, 2: {"generator": "F5-TTS"}})
    faults = [
        {"denoising": ""},
        {"denoising": "maybe", "mode": "handset"},
        {"source_id": "S02"},
        {"path": "https://example.invalid/a.wav"},
        {"start": "2", "end": "1"},
        {"route": "oppo"},
        {"source_id": "s07"},
    ]
    edit_rows(mini, "calls", dict(enumerate(faults)))
    with open(mini / "manifests/calls.csv", "a") as file:
        file.write('a.wav,"s00"x,b\n')
    result = cli("validate", mini, "--json")
    said = {}
    for finding in result.json["findings"]:
        said[finding["table"], finding["row"]] = said.get((finding["table"], finding["row"]), "") + finding["message"]
    expected = {
        "sources": {2: ["disagree"], 3: ["CosyVoice2", "generators = "], 4: ["has no generator"]},
        "calls": {2: ["denoising is empty"], 3: ['"maybe"', "has no mode"], 4: ["did you mean s02"], 5: ["download"]}
        | {6: ["not after start"], 7: ['route is "oppo"'], 8: ["2 times"], 9: ["2 times"], 18: ["quotation mark"]},
    }
    assert result.exit_code == 1
    for table, rows in expected.items():
        for row, phrases in rows.items():
            assert all(phrase in said[f"manifests/{table}.csv", row] for phrase in phrases), (table, row)


def test_a_caller_cannot_have_both_a_switch_and_none(mini):
    edit_rows(mini, "calls", {0: {"denoising": "off"}})
    assert [finding.row for finding in coded(rc.validate_corpus(mini).findings, "switch-conflict")] == [2]
    add_to_recipe(mini, '[switches]\noppo = ["ltm"]')
    assert [finding.row for finding in rc.validate_corpus(mini).findings] == list(range(3, 10))


@pytest.mark.parametrize(("header", "codes"), [("Speaker", ["leak-group"]), ("speker_id", ["schema"])])
def test_a_misnamed_speaker_column_is_never_ignored(mini, header, codes):
    edit_rows(mini, "sources", {11: {"speaker_id": "Voice0"}})
    path = mini / "manifests/sources.csv"
    path.write_text(path.read_text().replace("speaker_id", header))
    assert error_codes(rc.validate_corpus(mini)) == codes


def test_several_tables_are_one_and_unlisted_audio_is_counted(mini):
    rows = read_rows(mini / "manifests/calls.csv")
    write_rows(mini / "manifests/calls.csv", rows[:5])
    write_rows(mini / "manifests/calls-2.csv", [*rows[5:-2], rows[-2] | {"review": "drop"}])
    write_audio(mini / "calls/deeper/new.wav", [0.1])
    corpus = rc.validate_corpus(mini)
    assert len(corpus.calls) == 14
    assert [(f.code, f.paths) for f in corpus.findings] == [
        ("audio-unlisted", ("calls/deeper/new.wav", rows[-1]["path"]))
    ]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("licence = 'mit'", "did you mean license"),
        ("[split]\ngroup_by = ['speker']", "no table has that column"),
        ("[split]\nratios = {train = 0.9}", "add up to"),
        ("[split]\ntest_only = ['nokia']", "add it to devices"),
        ("[release]\ncolumns = ['path']", "never reach a release"),
        ("x = “y”", "straight quotes"),
    ],
)
def test_a_faulty_recipe_is_explained(mini, text, phrase):
    add_to_recipe(mini, text)
    with pytest.raises(rc.DataError, match=phrase):
        rc.validate_corpus(mini)


def test_init_gives_a_valid_corpus_and_keeps_what_is_there(tmp_path, cli):
    assert cli("init", tmp_path / 'my "lab"').exit_code == cli("validate", tmp_path / 'my "lab"').exit_code == 0
    (recipe := tmp_path / 'my "lab"/recipe.toml').write_text('devices = ["a", "b"]')
    assert rc.init_corpus(recipe.parent).files == []
    assert rc.validate_corpus(recipe.parent).recipe["split"]["test_only"] == []


def test_the_schemas_serve_any_validator():
    for path in bundled("schemas").iterdir():
        Draft202012Validator.check_schema(json.loads(path.read_text()))
    for kind, breaking in (("source", {"label": "bonafide"}), ("call", {"injection": "ltm"})):
        validator = Draft202012Validator(load_schema(kind))
        rows = read_rows(bundled(f"manifests/example-{kind}s.csv"))
        rows = [{k: float(v) if k in ("start", "end") else v for k, v in row.items() if v} for row in rows]
        assert all(map(validator.is_valid, rows))
        assert not all(validator.is_valid(row | breaking) for row in rows)


def test_what_is_not_read_is_named(mini):
    (path := mini / "manifests/sources.csv").write_text(path.read_text().replace("speaker_id", "who"))
    (mini / "manifests/day2-calls.csv").touch()
    assert [finding.code for finding in rc.validate_corpus(mini).findings] == ["columns-unused", "table-unused"]
