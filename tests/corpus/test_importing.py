import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hub_stand_in import Repo, stand_in  # noqa: F401
from releases import changed, samples_of

import realcomm_data as rc
from realcomm_data.corpus.importing import ingest_dataset
from realcomm_data.corpus.read import read_corpus
from realcomm_data.files import write_file
from realcomm_data.release.manifest import read_rows

PHONE_NUMBER = "13800138000"
MAPPING = r"""
[import.columns]
audio = "wav"
source_id = "utt"
label = "is_fake"
language = "lang"
generator = "system"
speaker_id = "who"
route = "link"
configuration = "setup"
denoising = "nr"

[import.patterns]
source_id = '^RC/([^/]+)'

[import.values]
label = { "1" = "spoof", "0" = "bonafide" }
denoising = { "-1" = "not_available", "0" = "off", "1" = "on" }
"""


@pytest.fixture(scope="module")
def calls(release):
    return rc.load(release, "all", "test")


@pytest.fixture(scope="module")
def foreign(calls):
    """The test split as another lab might have laid it out."""
    rows = calls.metadata.astype(object).where(calls.metadata.notna(), None).to_dict("records")
    return [
        {
            "utt": f"RC/{row['source_id']}/{index}",
            "wav": {"bytes": audio, "path": f"{PHONE_NUMBER}_{index}.flac"},
            "is_fake": int(row["label"] == "spoof"),
            "lang": {"en": "English", "zh": "Mandarin"}[row["language"]],
            "system": row["generator"] or "real",
            "who": row["speaker_id"],
            "link": (row["route"] or "-").replace("->", " → ").upper(),
            "setup": row["configuration"],
            "nr": {"off": 0, "on": 1}.get(row["denoising"], -1),
            "mos": 3.5,
        }
        for index, (row, audio) in enumerate(zip(rows, calls.files(), strict=True))
    ]


@pytest.fixture
def folder(tmp_path, calls):
    write_file(tmp_path / "corpus/recipe.toml", f"generators = {calls.recipe['generators']}\n{MAPPING}")
    return tmp_path / "corpus"


def saved(rows, folder):
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / "test.parquet")
    return folder


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("[!.]*.*")}


def check(folder, calls):
    corpus = read_corpus(folder)
    assert corpus.findings == []
    rows = {row["id"]: row for table in (corpus.sources, corpus.calls) for row in table.to_dict("records")}
    assert len(rows) == len(calls)
    for expected, samples in zip(calls.metadata.fillna({"generator": ""}).to_dict("records"), calls, strict=True):
        row = rows[expected["id"]]
        assert (samples_of(corpus.resolve(row["path"]).read_bytes()) == samples["audio"]).all()
        names = ["label", "language", "generator", "speaker_id"] if expected["domain"] == "digital" else ["route"]
        assert [row[name] for name in names] == [expected[name] for name in names]
    return corpus


def test_a_dataset_in_many_files_mapped_often_loses_no_clip(foreign, folder, calls, tmp_path, monkeypatch):
    monkeypatch.setattr("realcomm_data.corpus.arrow_files.MOST_MAPPED_BYTES", 100_000)
    rows = datasets.Dataset.from_list(foreign[::-1]).select(range(len(foreign))[::-1])
    datasets.DatasetDict(test=rows).save_to_disk(tmp_path / "theirs", num_shards={"test": 3})
    assert ingest_dataset(folder, tmp_path / "theirs").ok
    check(folder, calls)


def test_other_names_are_mapped_and_a_second_run_adds_nothing(foreign, folder, calls, tmp_path):
    dataset = saved(foreign, tmp_path / "theirs")
    result = ingest_dataset(folder, dataset)
    assert set(check(folder, calls).sources["split"]) == {"test"}
    assert ["left out mos" in finding.message for finding in result.findings] == [True]
    assert not any(PHONE_NUMBER in (folder / table).read_text(encoding="utf-8") for table in result.tables)
    before = files(folder)
    assert ingest_dataset(folder, dataset).summary.startswith("Imported 0 sources and 0 calls")
    assert files(folder) == before


def test_a_grown_dataset_adds_its_new_rows_and_a_changed_one_nothing(foreign, folder, calls, tmp_path):
    ingest_dataset(folder, saved(foreign[:-2], tmp_path / "theirs"))
    assert len(ingest_dataset(folder, saved(foreign, tmp_path / "theirs")).calls) == 2
    check(folder, calls)
    before = files(folder)
    with pytest.raises(rc.DataError, match="differs from manifests/sources-imported"):
        ingest_dataset(folder, saved([foreign[0] | {"wav": foreign[1]["wav"]}], tmp_path / "theirs"))
    assert files(folder) == before


def test_two_imports_at_once_list_no_row_twice(foreign, folder, calls, tmp_path, monkeypatch):
    def overtaken(path, content):
        monkeypatch.setattr("realcomm_data.corpus.importing.write_file", write_file)
        ingest_dataset(folder, saved(foreign[:-1], tmp_path / "others"))
        write_file(path, content)

    monkeypatch.setattr("realcomm_data.corpus.importing.write_file", overtaken)
    with pytest.raises(rc.DataError, match="run the command again"):
        ingest_dataset(folder, saved(foreign, tmp_path / "theirs"))
    ingest_dataset(folder, tmp_path / "theirs")
    check(folder, calls)


def test_without_a_mapping_the_columns_and_values_are_listed(foreign, tmp_path):
    with pytest.raises(rc.DataError, match="gives no audio, source_id, label, language, route") as refusal:
        ingest_dataset(tmp_path / "corpus", saved(foreign, tmp_path / "theirs"))
    listing = refusal.value.findings[-1].message
    assert all(f"\n  {column}: " in listing for column in foreign[0])
    assert '"Mandarin"' in listing
    assert not (tmp_path / "corpus").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('label = { "1" = "spoof", "0" = "bonafide" }', "", r"tools disagree.*\[import.values.label\]"),
        ('"lang"', '"lnag"', "did you mean lang"),
        ("speaker_id =", "speakerid =", "did you mean speaker_id"),
        ("'^RC/([^/]+)'", "'^XX/(.*)'", "does not match"),
        ("'^RC/([^/]+)'", "'^(RC)/'", "tell them apart"),
        ('audio = "wav"', 'audio = "utt"', "not a file of the dataset"),
    ],
)
def test_a_wrong_mapping_is_named_and_adds_nothing(foreign, folder, tmp_path, old, new, message):
    write_file(folder / "recipe.toml", (folder / "recipe.toml").read_text().replace(old, new))
    with pytest.raises(rc.DataError, match=message):
        ingest_dataset(folder, saved(foreign, tmp_path / "theirs"))
    assert [path.name for path in folder.iterdir()] == ["recipe.toml"]


def test_rows_that_hold_both_versions_as_paths_and_arrays(foreign, folder, calls, tmp_path):
    sources = {row["utt"].split("/")[1]: row["wav"] for row in foreign if row["link"] == "-"}
    rows = []
    for row in foreign[len(sources) :]:
        write_file(tmp_path / "theirs" / row["wav"]["path"], row["wav"]["bytes"])
        clean = {"array": samples_of(sources[row["utt"].split("/")[1]]["bytes"]), "sampling_rate": 16_000}
        rows.append(row | {"wav": row["wav"]["path"], "clean": clean})
    table = datasets.Dataset(pa.Table.from_pylist(rows))
    table.cast_column("is_fake", datasets.ClassLabel(names=["real", "fake"])).save_to_disk(tmp_path / "theirs")
    recipe = (folder / "recipe.toml").read_text().replace('audio = "wav"', 'audio = "wav"\nsource_audio = "clean"')
    write_file(folder / "recipe.toml", recipe)
    ingest_dataset(folder, tmp_path / "theirs")
    assert set(check(folder, calls).sources["split"]) == {""}


@pytest.mark.parametrize("layout", ["audiofolder", "csv", "hub"])
def test_csv_cells_are_read_as_written(layout, hub, foreign, tmp_path):
    header = f"{'audio' if layout == 'csv' else 'file_name'},source_id,label,language,domain,speaker_id,text\n"
    rows = "a.flac,007,real,en,digital,NA,1.50\nb.flac,7,real,en,digital,01,\nc.flac,1e3,real,en,digital,1,None\n"
    contents = {f"{name}.flac": row["wav"]["bytes"] for name, row in zip("abc", foreign, strict=False)}
    contents["test.csv" if layout == "csv" else "metadata.csv"] = (header + rows).encode()
    for name, content in contents.items():
        write_file(tmp_path / "theirs" / name, content)
    hub.repos["them/folder"] = Repo(private=False)
    hub.repos["them/folder"].commit(contents)
    sources = ingest_dataset(tmp_path / "corpus", "them/folder" if layout == "hub" else tmp_path / "theirs").sources
    cells = sources[["source_id", "speaker_id", "text"]].to_numpy().tolist()
    assert cells == [["007", "NA", "1.50"], ["7", "01", ""], ["1e3", "1", "None"]]


def test_a_gated_dataset_needs_the_token_and_reads_no_local_file(hub, foreign, folder, calls, tmp_path, monkeypatch):
    def commit(rows):
        return repo.commit({"data/test.parquet": (saved(rows, tmp_path / "theirs") / "test.parquet").read_bytes()})

    repo = hub.repos["them/calls"] = Repo(private=False, gated="manual")
    repo.tags["v1"] = commit(foreign)
    commit([foreign[0] | {"wav": {"bytes": None, "path": str(folder / "recipe.toml")}}])
    with pytest.raises(rc.DataError, match="not a file of the dataset"):
        ingest_dataset(folder, "them/calls")
    ingest_dataset(folder, "them/calls", revision="v1")
    check(folder, calls)
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(rc.DataError, match="is gated"):
        ingest_dataset(folder, "them/calls")


def test_our_own_release_builds_again_with_its_groups(release, tmp_path):
    # Links that no published column shows, as a shared prompt or sound would make.
    groups = read_rows(release).groupby("split")["source_id"].min()
    merged = dict(zip(read_rows(release)["source_id"], read_rows(release)["split"].map(groups), strict=True))
    ours = changed(release, tmp_path / "ours", edit=lambda rows: rows.assign(group_id=rows["source_id"].map(merged)))
    assert ingest_dataset(tmp_path / "corpus", ours).findings == []
    rc.build_release(tmp_path / "corpus", tmp_path / "again", jobs=1)
    before, again = (read_rows(folder).set_index("id").sort_index() for folder in (ours, tmp_path / "again"))
    for column in ("group_id", "split", "label", "generator", "text", "speaker_id", "route_novelty", "audio_digest"):
        assert again[column].equals(before[column]), column
    assert rc.load(tmp_path / "again", split="test").recipe["license"] == "cc-by-4.0"


def test_a_simulated_release_stays_marked(release, folder, tmp_path):
    simulated = changed(release, tmp_path / "ours", lambda shard: shard.split == "test", simulated=True)
    with pytest.raises(rc.DataError, match="needs simulated = true"):
        ingest_dataset(folder, simulated)
