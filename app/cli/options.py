"""Options that several commands share. Left out, each falls back to its `COMPANION_*` variable."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.db.store import Store

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder of the store. By default, ./data.")
]
Port = Annotated[int | None, typer.Option(help="0 takes any free port. By default, 8000.")]


def store_in(data: Path | None, create: bool = False) -> "closing[Store]":
    from app.db.store import open_store
    from app.settings import load_settings

    return closing(open_store(load_settings(data=data), create))
