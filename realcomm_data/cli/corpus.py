"""Commands that make and check a corpus."""

import typer

app = typer.Typer()
