"""Commands that test how detectors generalise."""

import typer

app = typer.Typer()
