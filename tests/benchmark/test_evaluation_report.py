import io

import pandas as pd
import pytest
from trials import make_scores, make_trials, write_scores

import realcomm_data as rc
from realcomm_data.report.evaluation import format_evaluation, save_evaluation_figures, write_evaluation_page

HOSTILE = r"_<script>a|b$\x{&"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, trials = tmp_path_factory.mktemp("evaluation"), make_trials(48, n_conditions=6)
    trials.to_csv(folder / "key.csv", index=False)
    for name, bonus in (("frozen", 0), ("tuned", 1)):
        write_scores(folder / name / "scores.txt", trials["id"], make_scores(trials, call_bonus=bonus))
    return [folder / name for name in ("key.csv", "frozen/scores.txt", "tuned/scores.txt")]


@pytest.fixture(scope="module")
def hostile(files):
    return rc.evaluate(files[0], {"=1+1": files[1], HOSTILE: files[2]}, by="all")


def test_the_terminal_and_json_agree(cli, files):
    answer = cli("evaluate", *files, "--json").json
    first = answer["results"][0]
    assert {key: first[key] for key in ("system", "split", "domain", "by", "value", "n_bonafide", "n_spoof")} == {
        "system": "frozen",
        "split": "test",
        "domain": "digital",
        "by": None,
        "value": None,
        "n_bonafide": 24,
        "n_spoof": 24,
    }
    printed = cli("evaluate", *files, "--by", "language").stdout
    assert "{:.2f} [{:.2f}, {:.2f}]".format(*(100 * first[key] for key in ("eer", "eer_low", "eer_high"))) in printed
    for title in ("by configuration", "on - off", "by language", "call, tuned", "Gain over frozen", "McNemar"):
        assert title in printed
    gains = pd.read_csv(io.StringIO(cli("evaluate", *files, "--format", "csv", "--table", "gains").stdout))
    assert gains["gain"].tolist() == pytest.approx([row["gain"] for row in answer["gains"]])


def test_exit_codes(cli, files):
    assert cli("evaluate", *files, "--by", "langauge").exit_code == 2
    assert cli("evaluate", files[1], files[0]).exit_code == 1


def test_text_stays_text(hostile):
    assert "\n'=1+1,test," in format_evaluation(hostile, "csv")
    assert r"| \_&lt;script>a\|b\$\\x{&amp; |" in format_evaluation(hostile, "markdown")
    assert r"\_\textless{}script\textgreater{}a\textbar{}b\$\textbackslash{}x\{\& & " in format_evaluation(
        hostile, "latex"
    )


def test_other_files_are_never_replaced(cli, files, hostile, tmp_path):
    before = files[1].read_bytes()
    assert cli("evaluate", *files, "--html", files[1]).exit_code == 2
    assert files[1].read_bytes() == before
    (tmp_path / "det.pdf").write_text("mine")
    with pytest.raises(rc.UsageError, match="not a figure that realcomm wrote"):
        save_evaluation_figures(hostile, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["det.pdf"]


@pytest.mark.parametrize("ending", ["pdf", "svg", "png"])
def test_figures_can_be_saved_again(files, tmp_path, ending):
    evaluation = rc.evaluate(pd.read_csv(files[0])[["id", "label"]], files[1], resamples=0)
    (path,) = save_evaluation_figures(evaluation, tmp_path, ending)
    first = path.read_bytes()
    assert save_evaluation_figures(evaluation, tmp_path, ending)[0].read_bytes() == first


def test_the_page_has_every_figure_and_no_markup_of_the_user(hostile, tmp_path):
    write_evaluation_page(hostile, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.extended
def test_the_page_in_a_browser(page, hostile, tmp_path):
    write_evaluation_page(hostile, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 300)") == [True] * 4
    assert page.locator("#headline tbody tr").nth(1).locator("td").first.inner_text() == HOSTILE
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
