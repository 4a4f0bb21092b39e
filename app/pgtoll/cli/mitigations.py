"""Commands for mitigations."""

import typer

app = typer.Typer()
