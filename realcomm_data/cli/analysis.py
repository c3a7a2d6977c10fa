"""Commands that analyse a release."""

import typer

app = typer.Typer()
