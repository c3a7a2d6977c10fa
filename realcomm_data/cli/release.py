"""Commands that publish and export a release."""

import typer

app = typer.Typer()
