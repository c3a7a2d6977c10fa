"""Commands that score detectors and evaluate their scores."""

import typer

app = typer.Typer()
