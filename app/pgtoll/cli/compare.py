"""Commands for compare."""

import typer

app = typer.Typer()
