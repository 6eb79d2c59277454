"""Refits the parser when teachers' corrections change."""

from sqlalchemy import Connection, select, update

from app.db.signals import notify
from app.db.store import Store
from app.db.tables import corrections, domains
from app.services.domains import unpacked, with_taught_synonyms
from app.services.inbox import corrections_stamp
from app.services.lines import BOARD, Line
from app.services.records import acts_of
from policy_core.domain.folder import load_domain
from policy_core.language.examples import Correction


def refit_if_corrected(store: Store, line: Line) -> None:
    with store.read() as connection:
        stamp = corrections_stamp(connection, line.signature)
        if stamp == line.parser_stamp:
            return
        taught = select(corrections).filter_by(signature=line.signature).order_by(corrections.c.id)
        rows = connection.execute(taught.where(corrections.c.system_acts.is_not(None))).all()
        lessons = [Correction(r.text, acts_of(r.system_acts), acts_of(r.acts)) for r in rows]
        fitted = _fit(connection, line, lessons) if lessons else None
    with store.write() as connection:
        refitted = update(domains).filter_by(id=line.domain_id)
        connection.execute(refitted.values(parser=fitted, parser_stamp=stamp))
        notify(connection, BOARD)


def _fit(connection: Connection, line: Line, lessons: list[Correction]) -> bytes:
    from policy_core.language.fitting import fit_parser  # Slow to import, and seldom needed.

    with unpacked(connection, line.domain_id) as folder:
        domain = with_taught_synonyms(connection, load_domain(folder))
        connection.rollback()  # Hold no transaction open while fitting.
        return fit_parser(domain, folder, lessons)
