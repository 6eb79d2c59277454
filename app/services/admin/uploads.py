"""An admin's table: read it, try it, and put it in service."""

import asyncio
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, RowMapping, delete, exists, select, update

from app.db.database import Database
from app.db.store import take_turns
from app.db.tables import dialogues, domain_files, domains, policies
from app.services.admin import wording
from app.services.admin.children import Children
from app.services.changes import Actor, record
from app.services.domains import save_domain, unpacked
from app.services.lines import active_lines
from app.services.refusals import Conflict, Invalid, NotFound, TooLarge
from policy_core.acting.rules import RulePolicy
from policy_core.acts import Transcript
from policy_core.domain.folder import TABLE_FILE, load_domain
from policy_core.domain.model import Domain
from policy_core.errors import InputError
from policy_core.turn import Pipeline

READING_SECONDS = 120
LISTED = 20
LONGEST_CHOICE = 1000
LARGEST_UNPACKED = 30 * 2**20  # As CSV. Web processes load it, and a workbook is compressed.
CHOICES = ("title", "thing", "name", "search", "ignore", "sheet", "decimal", "header-row")


async def import_table(
    database: Database,
    children: Children,
    file_name: str,
    content: bytes,
    choices: Mapping[str, str],
    actor: Actor,
) -> int:
    """Keep it as a domain that is not yet in service, and return its id."""
    # The importer guesses the kind of file, and of thing, from the name.
    name = (
        re.sub(r"[^\w .-]", "_", re.split(r"[/\\]", file_name)[-1])[-60:].lstrip(". -") or "table"
    )
    _check_choices(choices)
    options = [f"--{choice}={choices[choice]}" for choice in CHOICES if choices.get(choice)]
    with TemporaryDirectory(prefix="companion-") as folder:
        given, served = Path(folder, "given", name), Path(folder, "served")
        fresh, kept = Path(folder, "fresh"), Path(folder, "kept")
        given.parent.mkdir()
        await asyncio.to_thread(given.write_bytes, content)
        notes = await _read(children, given, fresh, options)
        title = await database.read(_copy_served, served)
        words = f"The synonyms, names, replies and fitted parser of {title}"
        try:
            if choices.get("wording") == "fresh":
                raise InputError("you chose to start afresh")
            rows = fresh
            if kinds := await asyncio.to_thread(wording.kinds_to_keep, served, fresh):
                rows = Path(folder, "reread")
                options += [f"--kind={column}={kind}" for column, kind in kinds.items()]
                await _read(children, given, rows, options)
            news = await asyncio.to_thread(wording.carry_over, served, rows, kept, choices)
            out, domain = kept, await asyncio.to_thread(load_domain, kept)
            notes = [note for note in notes if "--thing" not in note]  # It has its word already.
            notes = [f"{words} carry over to these rows.", *news, *notes]
        except (InputError, Invalid) as obstacle:
            out, domain = fresh, await asyncio.to_thread(load_domain, fresh)
            cause = str(obstacle).replace(f"{kept}/", "").rstrip(".")
            notes = [f"{words} won't carry over: {cause}.", *notes]
        return await database.write(_keep, out, domain, notes, actor)


def _check_choices(choices: Mapping[str, str]) -> None:
    for choice in CHOICES:
        if len(choices.get(choice, "")) > LONGEST_CHOICE:
            raise Invalid("bad_input", f"{choice}: the limit is {LONGEST_CHOICE:,} characters.")
    if not choices.get("header-row", "1").strip().isdecimal():
        raise Invalid("bad_input", "The row of headers must be a whole number.")


async def _read(children: Children, file: Path, out: Path, options: Sequence[str]) -> list[str]:
    """Run the importer, and return its notes."""
    command = ("domain", "import", file.name, f"--out={out}", "--json", *options)
    try:
        async with (
            asyncio.timeout(READING_SECONDS),
            children.run(*command, folder=str(file.parent)) as child,
        ):
            _, said = await child.communicate()
    except TimeoutError:
        raise Invalid("bad_table", f"{file.name} took over {READING_SECONDS} s to read.") from None
    lines = said.decode(errors="replace").splitlines()
    if child.returncode:
        cause = _after("companion: ", lines) or [f"{file.name} could not be read"]
        raise Invalid("bad_table", f"{cause[0].rstrip('.')}.")
    if (out / TABLE_FILE).stat().st_size > LARGEST_UNPACKED:
        limit = f"the limit of {LARGEST_UNPACKED // 2**20} MiB"
        advice = "Use `companion domain import` for it."
        raise TooLarge("too_large", f"Unpacked, {file.name} is over {limit}. {advice}")
    return _after("Note: ", lines)


def _copy_served(connection: Connection, out: Path) -> str:
    """Write the domain in service as a folder, and return its title."""
    domain_id = active_lines(connection)[0].domain_id
    with unpacked(connection, domain_id) as folder:
        shutil.copytree(folder, out)
    return str(get_domain(connection, domain_id)["title"])


def _after(prefix: str, lines: list[str]) -> list[str]:
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


def _keep(
    connection: Connection, folder: Path, domain: Domain, notes: list[str], actor: Actor
) -> int:
    take_turns(connection)
    domain_id = save_domain(connection, folder, domain)
    connection.execute(update(domains).filter_by(id=domain_id).values(notes=notes))
    record(connection, actor, f"Uploaded {domain.title}, with {len(domain.rows):,} rows.")
    return domain_id


_FACTS = select(*domains.c["id", "title", "notes", "created_at"])


def list_domains(connection: Connection) -> list[RowMapping]:
    return list(connection.execute(_FACTS.order_by(domains.c.id.desc()).limit(LISTED)).mappings())


def get_domain(connection: Connection, domain_id: int) -> RowMapping:
    found = connection.execute(_FACTS.filter_by(id=domain_id)).mappings().first()
    if found is None:
        raise NotFound("no_such_table", "There is no such table.")
    return found


def discard(connection: Connection, domain_id: int, actor: Actor) -> None:
    take_turns(connection)
    title = get_domain(connection, domain_id)["title"]
    for table in (policies, dialogues):
        if connection.scalar(select(exists().where(table.c.domain_id == domain_id))):
            raise Conflict("table_in_use", "That table has been in service, so it is kept.")
    connection.execute(delete(domain_files).filter_by(domain_id=domain_id))
    connection.execute(delete(domains).filter_by(id=domain_id))
    record(connection, actor, f"Discarded {title}.")


def trial_chat(pipeline: Pipeline, messages: Sequence[str]) -> list[dict[str, Any]]:
    """What the rule policy says to these messages. Nothing is stored."""
    belief, rules, exchanges = pipeline.opening, RulePolicy(pipeline.actions), []
    for text in messages:
        heard = pipeline.understand(belief, [Transcript(text, 1.0)])
        outcome = pipeline.finish(pipeline.begin(belief, heard, rules))
        belief = outcome.belief
        exchanges.append(
            {
                "text": text,
                "reply": outcome.text,
                "understood": belief.understood(),
                "ended": outcome.ending is not None,
            }
        )
        if outcome.ending:
            break
    return exchanges
