"""Commands for recipes."""

import typer

app = typer.Typer()
