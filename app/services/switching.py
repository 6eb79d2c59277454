"""Putting a domain in service, when the service starts or when an admin asks."""

import secrets
from typing import Any

from sqlalchemy import Connection, insert, select, update

from app.db.store import Store, take_turns
from app.db.tables import domains, policies, site
from app.services import arms
from app.services.changes import COMMAND_LINE, Actor, record
from app.services.domains import load_stored_domain, save_domain
from app.services.lines import Line, Start, active_line, active_lines, all_lines, get_line
from app.settings import Settings
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.domain.model import Domain
from policy_core.language.loading import load_parser
from policy_core.teaching.schemes import DEFAULT, Scheme, scheme_named

MAIN_NAME = "Main"
ARM_OPTIONS = ("scheme", "budget", "teacher_deadline")


def choose_line(store: Store, settings: Settings) -> list[str]:
    """Put in service what the settings ask for, and return what a person should know.

    What the settings leave out stays as the store has it. So does what an admin has changed since
    the service last started with the very same setting.
    """
    scheme = scheme_named(settings.scheme) if settings.scheme else None
    start = {None: None, True: Start.SCRATCH, False: Start.RULES}[settings.from_scratch]
    with store.read() as connection:
        before = active_line(connection)
        folder = settings.domain or (BUNDLED_DOMAIN if not before or before.bundled else None)
        if folder is not None:
            domain = load_domain(folder)
            load_parser(domain, folder)  # Refuse a damaged one before it is stored.
        elif before is not None:
            domain, domain_id = load_stored_domain(connection, before.domain_id), before.domain_id
    with store.write() as connection:
        take_turns(connection)
        if connection.scalar(select(site.c.id)) is None:
            connection.execute(insert(site).values(id=1, epoch=secrets.token_hex(8)))
        last = connection.scalar(select(site.c.served_with)) or {}
        given = {name: getattr(settings, name) for name in ARM_OPTIONS}
        notes = []
        if folder is None:
            notes.append("Serving the domain kept in the store. To load a folder, give --domain.")
        else:
            domain_id = save_domain(connection, folder, domain)
        if settings.domain is not None:
            given["domain"] = connection.scalar(select(domains.c.digest).filter_by(id=domain_id))
        if settings.domain is not None and before is not None and before.domain_id != domain_id:
            tables = f"{settings.address}/admin/tables"
            if given["domain"] == last.get("domain"):
                notes.append(
                    f"Serving the table that an admin switched to, as {folder} has not changed "
                    f"since it was loaded. To go back to the folder, switch at {tables}/{domain_id}"
                )
                domain_id = before.domain_id
                domain = load_stored_domain(connection, domain_id)
            elif connection.scalar(select(domains.c.notes).filter_by(id=before.domain_id)):
                notes.append(
                    f"{folder} replaces the table that an admin uploaded. "
                    f"To go back to that, switch at {tables}/{before.domain_id}"
                )
        notes += switch_domain(connection, domain, domain_id, COMMAND_LINE, start, scheme)
        main = active_lines(connection)[0]
        notes += _apply_options(
            connection, main, given, last if before and before.id == main.id else {}
        )
        stated = {name: value for name, value in given.items() if value is not None}
        connection.execute(update(site).values(served_with=stated))
    return notes


def _apply_options(
    connection: Connection, main: Line, given: dict[str, Any], last: dict[str, Any]
) -> list[str]:
    asked = {name: given[name] for name in ARM_OPTIONS if given[name] is not None}
    if "scheme" in asked:
        asked["scheme"] = scheme_named(asked["scheme"]).name
    if "budget" in asked:
        asked["budget"] = max(asked["budget"], main.budget_used)
    new = {name: value for name, value in asked.items() if given[name] != last.get(name)}
    arms.change_settings(connection, main.id, arms.ArmSettings(**new), COMMAND_LINE)
    return [
        f"The {name.replace('_', ' ')} stays at {getattr(main, name)}, as an admin set it, "
        f"and not {value}. Change it under Settings."
        for name, value in asked.items()
        if name not in new and value != getattr(main, name)
    ]


def switch_domain(
    connection: Connection,
    domain: Domain,
    domain_id: int,
    actor: Actor,
    start: Start | None = None,
    scheme: Scheme | None = None,
) -> list[str]:
    """The arms made for these search slots come into service, and all others leave it."""
    take_turns(connection)
    before, lines = active_line(connection), all_lines(connection)
    fitting = [line for line in lines if line.signature == domain.signature]
    main = next((line for line in fitting if line.main), None)
    chosen = main
    if main is not None and start not in (None, main.start):
        chosen = next((line for line in fitting if line.start == start and not line.active), None)
    is_new = chosen is None
    if chosen is None:
        chosen = _new_main(connection, domain, domain_id, before, fitting, start, scheme)
    if main is not None and main.id != chosen.id:
        connection.execute(update(policies).filter_by(id=main.id).values(main=False, retired=True))
        promoted = update(policies).filter_by(id=chosen.id)
        connection.execute(promoted.values(main=True, retired=False, weight=main.weight))
    fits = (policies.c.signature == domain.signature) & ~policies.c.retired
    connection.execute(update(policies).values(active=fits))
    connection.execute(update(policies).where(fits).values(domain_id=domain_id))
    if before is None or (before.id, before.domain_id) == (chosen.id, domain_id):
        return []
    record(connection, actor, f"Put {domain.title} in service, with {len(domain.rows):,} rows.")
    if before.id == chosen.id:
        return []
    cause = "search slots" if before.signature != domain.signature else "learning settings"
    result = (
        "a new line of policy versions starts"
        if is_new
        else f"their earlier line of policy versions resumes at version {chosen.serving_version}"
    )
    return [f"The {cause} have changed, so {result}. Earlier dialogues and versions are kept."]


def _new_main(
    connection: Connection,
    domain: Domain,
    domain_id: int,
    before: Line | None,
    fitting: list[Line],
    start: Start | None,
    scheme: Scheme | None,
) -> Line:
    columns: dict[str, Any] = {}
    if before is not None:
        kept = ("budget", "teacher_deadline", "safety_threshold", "guarded")
        columns = {name: getattr(before, name) for name in kept}
        start = start or (Start.SCRATCH if before.start == Start.SCRATCH else None)
        scheme = scheme or scheme_named(before.scheme)
    name = f"{MAIN_NAME} {len(fitting) + 1}" if fitting else MAIN_NAME
    columns |= {"name": name, "main": True, "weight": 1, "domain_id": domain_id}
    line_id = arms.add_line(connection, domain, start or Start.RULES, scheme or DEFAULT, **columns)
    return get_line(connection, line_id)
