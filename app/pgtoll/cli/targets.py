"""Commands for targets."""

import typer

app = typer.Typer()
