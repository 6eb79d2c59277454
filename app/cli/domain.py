"""Commands that make and check a domain."""

import typer

commands = typer.Typer(help="Make a domain from your own table.", no_args_is_help=True)
