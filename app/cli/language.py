"""Commands that fit and score the parser."""

import typer

commands = typer.Typer(help="Fit and score the parser.", no_args_is_help=True)
