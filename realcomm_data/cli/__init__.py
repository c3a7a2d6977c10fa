"""The `realcomm` command. Each command imports its work when it runs, so that --help is instant."""

import atexit
import gc
import sys

import typer

from ..parallel import preload_workers
from . import analysis, augment, benchmark, corpus, recording, release, training, turns

LISTENING = {"build", "audit", "split", "ingest"}

app = typer.Typer(
    help="Build, check, publish and benchmark audio-deepfake data recorded over real phone calls.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (corpus, recording, release, augment, benchmark, analysis, training, turns):
    app.add_typer(module.app)


def main() -> None:
    # Imports make many objects and no garbage. Sparing the collector saves a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if set(sys.argv[1:2]) & LISTENING and not {"--scheduler", "--help", "-h"} & set(sys.argv):
        preload_workers("realcomm_data.build.preload")
    app(prog_name="realcomm")
