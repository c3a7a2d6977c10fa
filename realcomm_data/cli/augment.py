"""Commands that augment audio and train the reference detector."""

import typer

app = typer.Typer()
