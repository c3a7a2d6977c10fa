"""The docs name what exists, and all of it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import realcomm_data as rc
from realcomm_data.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = get_command(app).commands


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links_exist(page):
    for line in re.findall(r"(?m)^ *realcomm (.*)", text(page).replace("\\\n", "")):
        name, *words = shlex.split(line, comments=True)
        options = {
            option for parameter in COMMANDS[name].params for option in parameter.opts + parameter.secondary_opts
        }
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, line
    for target in re.findall(r"\]\((?!http)([^)#]+)", text(page)):
        assert (page.parent / target).exists()


def test_every_command_option_and_page_is_documented():
    everything = "\n".join(map(text, PAGES))
    for name, command in COMMANDS.items():
        assert f"realcomm {name}" in everything
        options = [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
        assert [option for option in options if option not in everything] == [], name
    assert [page.name for page in PAGES[1:] if page.name not in text(PAGES[0])] == []
    assert [name for name in rc.__all__ if getattr(rc, name).__name__ not in everything] == []


def test_help_imports_nothing_heavy():
    probe = "import sys, realcomm_data.cli; print(*sorted({'numpy', 'pandas', 'numba', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stdout.strip() == b""
