"""A domain on disk: `domain.toml` beside `table.csv`."""

import csv
import tomllib
from pathlib import Path
from typing import Any

from policy_core.domain.model import Domain, Slot

BUNDLED_DOMAIN = Path(__file__).parent / "bundled" / "restaurants"


def load_domain(folder: Path = BUNDLED_DOMAIN) -> Domain:
    described = tomllib.loads((folder / "domain.toml").read_text(encoding="utf-8"))
    with (folder / "table.csv").open(encoding="utf-8", newline="") as table:
        rows = [{k: v for k, v in row.items() if v} for row in csv.DictReader(table)]

    def slot(name: str, entry: dict[str, Any], searched: bool) -> Slot:
        served = {row[name] for row in rows if name in row} if searched else set()
        values = tuple(sorted(served | set(entry.get("other_values", ()))))
        return Slot(name, entry.get("label", name), values, tuple(entry.get("aliases", ())))

    return Domain(
        described["title"],
        described["thing"],
        described["things"],
        [slot(name, entry, True) for name, entry in described["search"].items()],
        [slot(name, entry, False) for name, entry in described["info"].items()],
        rows,
    )
