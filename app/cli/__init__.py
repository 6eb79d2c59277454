"""The `companion` command. Each command imports what it needs when it runs, to start quickly."""

import sys
from io import TextIOWrapper

import typer

from app.cli import data, demo, domain, experiments, language, service, study, sweep, upkeep
from app.cli.output import notices
from app.services.refusals import Refusal
from policy_core.errors import InputError

cli = typer.Typer(
    help="A dialogue service that learns from its users and a human teacher.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.add_typer(service.commands)
cli.add_typer(upkeep.commands)
cli.add_typer(data.commands)
cli.add_typer(demo.commands)
cli.add_typer(experiments.commands)
cli.add_typer(sweep.commands)
cli.add_typer(domain.commands, name="domain")
cli.add_typer(language.commands, name="language")
cli.add_typer(study.commands, name="study")


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A terminal may lack some letters in users' text.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="companion")
    except (InputError, Refusal) as mistake:
        notices.print(f"companion: {mistake}")
        sys.exit(1)
    except Exception as error:
        from app.db.outages import OUTAGES, cause_of

        if not isinstance(error, OUTAGES):
            raise
        notices.print(f"companion: The store is not answering: {cause_of(error)}")
        sys.exit(1)
