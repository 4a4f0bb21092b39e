"""Commands for experiments."""

import typer

app = typer.Typer()
