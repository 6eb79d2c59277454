"""Options that several commands share. Left out, each falls back to its `COMPANION_*` variable."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.output import notices
from policy_core.errors import InputError

if TYPE_CHECKING:
    from app.db.store import Store
    from app.settings import Settings

TWO_STORES = "--data and COMPANION_DATABASE_URL name two stores. Leave out the one you don't mean."

Data = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder of the store. By default, ./data.")
]
Port = Annotated[int | None, typer.Option(help="0 takes any free port. By default, 8000.")]


def settings_for(data: Path | None, **options: Any) -> "Settings":
    """Refuses a folder that holds a store if a database is named too: either might be meant."""
    from app.settings import load_settings

    settings = load_settings(data=data, **options)
    if data is not None and settings.database_url is not None:
        from app.db.store import holds_store

        if holds_store(data):
            raise InputError(TWO_STORES)
        notices.print("Using COMPANION_DATABASE_URL, and not --data.")
    return settings


def store_in(data: Path | None, create: bool = False) -> "closing[Store]":
    from app.db.store import open_store

    return closing(open_store(settings_for(data), create))
