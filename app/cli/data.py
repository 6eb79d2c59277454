"""Commands that take data out of the store, put it back, move it and delete it."""

import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import TWO_STORES, Data, store_in
from app.cli.output import notices, progress_bar, results
from policy_core.errors import InputError

commands = typer.Typer()


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def _tidy_up_if_stopped() -> None:
    """Or a temporary copy of the whole store would be left behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@commands.command()
def export(
    data: Data = None,
    form: Annotated[
        Format, typer.Option("--format", help="A line for each dialogue, or a row for each turn.")
    ] = Format.JSONL,
    arm: Annotated[str | None, typer.Option(metavar="NAME|ID", help="Only this arm's.")] = None,
    participant: Annotated[str | None, typer.Option(metavar="ID", help="Only theirs.")] = None,
) -> None:
    """Write the stored dialogues to standard output, with versions, teaching and ratings."""
    from sqlalchemy import func, select

    from app.db.tables import dialogues
    from app.services.admin import export
    from app.services.admin.curation import get_participant
    from app.services.lines import lines_named

    output = sys.stdout.buffer  # Before the progress bar takes standard output over.
    with store_in(data) as store:
        with store.read() as connection:
            chosen = select(func.count()).select_from(dialogues)
            line_ids = [] if arm is None else [line.id for line in lines_named(connection, arm)]
            if line_ids:
                chosen = chosen.where(dialogues.c.policy_id.in_(line_ids))
            if participant is not None:
                chosen = chosen.filter_by(
                    participant_id=get_participant(connection, participant)["id"]
                )
            count = connection.scalar(chosen)
        if len(line_ids) > 1:
            ids = ", ".join(map(str, sorted(line_ids)))
            notices.print(f"Exporting every arm named {arm}. For just one, give its id: {ids}.")
        progress = progress_bar()
        progress.disable = output.isatty() or not notices.is_terminal
        task = progress.add_task("Dialogues", total=count)
        write = export.write_csv if form is Format.CSV else export.write_jsonl

        def counted() -> Iterator[export.Exported]:
            for batch in export.stored_dialogues(store, line_ids, participant):
                yield from batch
                progress.advance(task, len(batch))

        gc.freeze()  # Or each batch would have the collector rescan all that we have imported.
        with progress:
            write(counted(), output)


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The new file to write.")], data: Data = None
) -> None:
    """Copy the whole store into one file, even while it is being served."""
    from app.db.copying import back_up

    _tidy_up_if_stopped()
    with store_in(data) as store, notices.status("Backing up") as status:
        back_up(store, file, lambda table: status.update(f"Backing up {table}"))
    results.print(f"Backed up {store} to {file} ({file.stat().st_size / 2**20:,.1f} MiB).")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `companion backup`.")],
    data: Data = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard all that the store now holds.")
    ] = False,
) -> None:
    """Fill the store from a backup. Either may be of SQLite or of PostgreSQL."""
    from app.db import copying
    from app.services.changes import COMMAND_LINE, record
    from app.settings import load_settings

    if data is not None and load_settings().database_url:  # Here an empty folder may be meant.
        raise InputError(TWO_STORES)
    _tidy_up_if_stopped()
    with (
        notices.status(f"Checking {file.name}") as status,
        copying.opened_backup(file) as source,
        store_in(data, create=True) as store,
    ):
        copying.restore(source, store, replace, lambda table: status.update(f"Restoring {table}"))
        with store.write() as connection:
            record(connection, COMMAND_LINE, f"Restored the store from {file.name}.")
        store.scrub()
    results.print(f"Restored {store} from {file}.")


@commands.command()
def move(
    url: Annotated[
        str | None,
        typer.Argument(help="postgresql://user@host/database. By default, COMPANION_DATABASE_URL."),
    ] = None,
    data: Data = None,
) -> None:
    """Move an SQLite store into an empty PostgreSQL database. Stop the service first."""
    from app.db import copying
    from app.db.store import open_store
    from app.services.changes import COMMAND_LINE, record
    from app.settings import load_settings

    here, there = load_settings(data=data), load_settings(database_url=url)
    if not (there.database_url or "").startswith("postgres"):
        raise InputError("Say where to move it: companion move postgresql://user@host/database")
    if not (here.database_url or "").startswith("sqlite"):
        here = here.model_copy(update={"database_url": None})
    with (
        notices.status("Moving") as status,
        closing(open_store(here, create=False)) as old,
        closing(open_store(there)) as new,
    ):
        rows = copying.move(old, new, status.update)
        with new.write() as connection:
            record(connection, COMMAND_LINE, "Moved the store to PostgreSQL.")
    results.print(
        f"Moved {rows:,} rows to {new}, and verified each.\n"
        "Next, set COMPANION_DATABASE_URL to that address and start the service again.\n"
        f"{old} can no longer be served. It still holds what people typed: "
        "delete it once all is well."
    )


@commands.command()
def forget(
    participant: Annotated[str, typer.Argument(help="The participant's id.")],
    data: Data = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Delete one participant's dialogues for good, and retrain without them."""
    import asyncio

    from app.db.database import Database
    from app.services.admin.curation import delete_participant, describe_participant
    from app.services.changes import COMMAND_LINE

    async def delete(database: Database) -> int:
        try:
            return await delete_participant(database, participant, COMMAND_LINE)
        finally:
            await database.close()

    with store_in(data) as store:
        with store.read() as connection:
            theirs = describe_participant(connection, participant)["dialogues"]
        what = f"this participant and their {theirs:,} dialogue(s) for good"
        if not yes and not sys.stdin.isatty():
            raise InputError(f"This would delete {what}. To go ahead, give --yes.")
        if not yes and not typer.confirm(f"Delete {what}?", err=True):
            raise InputError("Nothing was deleted.")
        with notices.status("Deleting"):
            count = asyncio.run(delete(Database(store)))
    results.print(
        f"Deleted {count:,} of their dialogues. Earlier backups and exports still hold them."
    )
