"""How every command talks: results to standard output, progress and mistakes to standard error."""

import json
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]

# Markup is off because users' text and paths may hold square brackets.
results = Console(markup=False, highlight=False, soft_wrap=True)
notices = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def progress_bar() -> Progress:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=notices)
