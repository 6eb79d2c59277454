"""Domains in the store, and the pipelines built from them."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, insert, select

from app.db.tables import corrections, domain_files, domains
from policy_core.acts import Act
from policy_core.domain.folder import BUNDLED_DOMAIN, load_domain
from policy_core.domain.model import Domain
from policy_core.language.loading import load_parser, load_speaker
from policy_core.tracking.trackers import DEFAULT_TRACKER, TRACKERS
from policy_core.turn import Parser, Pipeline, Speaker

KEPT_SUFFIXES = (".toml", ".csv", ".safetensors")


def build_pipeline(
    domain: Domain, tracker: str, parser: Parser | None = None, speaker: Speaker | None = None
) -> Pipeline:
    return Pipeline(domain, parser, speaker, TRACKERS[tracker](domain))


def save_domain(connection: Connection, folder: Path, domain: Domain) -> int:
    """Keep a copy of the folder, unless the store has one just like it."""
    files = {
        path.name: path.read_bytes()
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in KEPT_SUFFIXES and path.is_file()
    }
    listing = repr([(name, hashlib.sha256(data).hexdigest()) for name, data in files.items()])
    digest = hashlib.sha256(listing.encode()).hexdigest()
    known: int | None = connection.scalar(select(domains.c.id).where(domains.c.digest == digest))
    if known is not None:
        return known
    added = insert(domains).values(
        digest=digest, title=domain.title, bundled=folder == BUNDLED_DOMAIN, created_at=time.time()
    )
    domain_id: int = connection.execute(added.returning(domains.c.id)).scalar_one()
    connection.execute(
        insert(domain_files),
        [{"domain_id": domain_id, "name": name, "content": data} for name, data in files.items()],
    )
    return domain_id


@contextmanager
def unpacked(connection: Connection, domain_id: int) -> Iterator[Path]:
    """A stored domain as a folder again, for as long as the block runs."""
    with TemporaryDirectory(prefix="companion-") as folder:
        files = select(domain_files).where(domain_files.c.domain_id == domain_id)
        for file in connection.execute(files).all():
            Path(folder, file.name).write_bytes(file.content)
        yield Path(folder)


def with_taught_synonyms(connection: Connection, domain: Domain) -> Domain:
    taught = select(corrections.c.text, corrections.c.acts).where(
        corrections.c.signature == domain.signature, corrections.c.system_acts.is_(None)
    )
    entries = []
    for phrase, acts in connection.execute(taught.order_by(corrections.c.id)):
        _, slot, value = Act(*acts[0])
        if slot and value and domain.knows(slot, value):
            entries.append((slot, value, phrase))
    return domain.with_synonyms(entries) if entries else domain


def load_stored_domain(connection: Connection, domain_id: int) -> Domain:
    with unpacked(connection, domain_id) as folder:
        return load_domain(folder)


def load_pipeline(
    connection: Connection, domain_id: int, tracker: str = DEFAULT_TRACKER
) -> Pipeline:
    fitted = connection.scalar(select(domains.c.parser).where(domains.c.id == domain_id))
    with unpacked(connection, domain_id) as folder:
        domain = with_taught_synonyms(connection, load_domain(folder))
        return build_pipeline(
            domain, tracker, load_parser(domain, folder, fitted), load_speaker(domain)
        )
