"""Commands for history."""

import typer

app = typer.Typer()
