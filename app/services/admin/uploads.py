"""An admin's table: read it, try it, and put it in service."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, RowMapping, delete, exists, select, update

from app.db.database import Database
from app.db.store import take_turns
from app.db.tables import dialogues, domain_files, domains, policies
from app.services.admin.children import Children
from app.services.changes import Actor, record
from app.services.domains import save_domain
from app.services.refusals import Conflict, Invalid, NotFound
from policy_core.acting.rules import RulePolicy
from policy_core.acts import Transcript
from policy_core.domain.folder import load_domain
from policy_core.domain.model import Domain
from policy_core.turn import Pipeline

READING_SECONDS = 120
LISTED = 20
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
    options = [f"--{choice}={choices[choice]}" for choice in CHOICES if choices.get(choice)]
    with TemporaryDirectory(prefix="companion-") as folder:
        given, out = Path(folder, "given"), Path(folder, "domain")
        given.mkdir()
        await asyncio.to_thread((given / name).write_bytes, content)
        command = ("domain", "import", name, f"--out={out}", "--json", *options)
        try:
            async with (
                asyncio.timeout(READING_SECONDS),
                children.run(*command, folder=str(given)) as child,
            ):
                _, said = await child.communicate()
        except TimeoutError:
            raise Invalid("bad_table", f"{name} took over {READING_SECONDS} s to read.") from None
        lines = said.decode(errors="replace").splitlines()
        if child.returncode:
            cause = _after("companion: ", lines) or [f"{name} could not be read"]
            raise Invalid("bad_table", f"{cause[0].rstrip('.')}.")
        domain = await asyncio.to_thread(load_domain, out)
        return await database.write(_keep, out, domain, _after("Note: ", lines), actor)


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
