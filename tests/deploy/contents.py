"""What a store holds, in a form that compares across the two databases."""

from collections import Counter

from sqlalchemy import select

from app.db import channel_tables, study_tables  # noqa: F401
from app.db.tables import metadata


def contents(service, but=()):
    return {
        name: Counter(repr(tuple(row)) for row in service.rows(select(table)))
        for name, table in metadata.tables.items()
        if name not in but
    }
