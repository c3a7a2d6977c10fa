import pytest
from releases import changed

import realcomm_data as rc
from realcomm_data.report.analysis import write_analysis

pytestmark = pytest.mark.extended
HOSTILE = "</script><script>throw 1</script><img src=http://127.0.0.1/x> $x^$"


def test_the_listening_page_plays_what_is_chosen(release, tmp_path, page):
    def keep(shard):
        return shard.condition != "iphone_to_vivo-ota_speakerphone-on"

    edited = changed(release, tmp_path / "release", keep, lambda rows: rows.assign(text=HOSTILE), name=HOSTILE)
    result = rc.analyze(edited, "spectrum", jobs=1)
    rows = result.clips.metadata.set_index("audio_digest")
    write_analysis(result, tmp_path / "written")
    page.goto(((tmp_path / "written").rename(tmp_path / "moved") / "report.html").as_uri())

    def playing(setup):
        player = page.locator(f"[data-setup={setup}] audio")
        seconds = player.evaluate("async audio => { audio.loop = true; await audio.play(); return audio.duration }")
        row = rows.loc[player.get_attribute("src").removeprefix("clips/").removesuffix(".flac")]
        assert seconds == pytest.approx(row["duration_s"], abs=0.01)
        return row[["language", "generator", "route", "configuration", "denoising"]].dropna().tolist()

    chosen = ["zh", "MaskGCT", "samsung->iphone"]
    for menu, value in zip(["language", "generator", "route"], chosen, strict=True):
        page.select_option(f"#{menu}", value)
    assert page.inner_text("#said") == HOSTILE
    assert playing("digital") == chosen[:2]
    for denoising in ("off", "on"):
        page.check(f"input[value={denoising}]")
        assert playing("ltm") == [*chosen, "ltm", "not_available"]
        assert page.inner_text("[data-setup=ltm] .state") == "no switch"
        for setup in ("ota_handset", "ota_speakerphone"):
            assert playing(setup) == [*chosen, setup, denoising]
    assert page.evaluate("[...document.querySelectorAll('audio')].filter(audio => !audio.paused).length") == 1

    page.select_option("#route", "iphone->vivo")
    assert page.inner_text("[data-setup=ota_speakerphone] .state") == "not recorded with denoising on"
    assert page.is_hidden("[data-setup=ota_speakerphone] audio")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
