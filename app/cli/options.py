"""Options that several commands share. Left out, each falls back to its `COMPANION_*` variable."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder of the store. By default, ./data.")
]
Port = Annotated[int | None, typer.Option(help="0 takes any free port. By default, 8000.")]
