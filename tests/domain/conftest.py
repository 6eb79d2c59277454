import itertools

import pytest

from policy_core.domain.importer import Choices, import_table


@pytest.fixture
def imported(tmp_path):
    """Imports a table, given as text, bytes or a path, into a new folder."""
    numbers = itertools.count()

    def run(table, suffix=".csv", ontology=None, **choices):
        number = next(numbers)
        if isinstance(table, str | bytes):
            data, table = table, tmp_path / f"table{number}{suffix}"
            table.write_bytes(data.encode() if isinstance(data, str) else data)
        return import_table(table, tmp_path / f"domain{number}", ontology, Choices(**choices))

    return run
