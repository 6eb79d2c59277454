"""Commands that run learning experiments in the simulator."""

import typer

commands = typer.Typer()
