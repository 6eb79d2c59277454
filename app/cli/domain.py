"""Commands that make and check a domain."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.output import JsonFlag, notices, print_json, results
from policy_core.errors import InputError

if TYPE_CHECKING:
    from policy_core.domain.model import Domain

commands = typer.Typer(help="Make a domain from your own table.", no_args_is_help=True)

VALUES_SHOWN = 6


def _option(help_text: str, metavar: str) -> Any:
    return typer.Option(help=help_text, metavar=metavar, show_default=False)


@commands.command("import")
def import_(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel, JSON or SQLite file.")],
    out: Annotated[Path, _option("The domain folder to write.", "DIR")],
    ontology: Annotated[Path | None, _option("A PyDial or DSTC2 ontology.", "FILE")] = None,
    name: Annotated[str | None, _option("The column that names each row.", "COLUMN")] = None,
    search: Annotated[
        list[str] | None, _option("Search by just these, asked in this order.", "COLUMN,…")
    ] = None,
    info: Annotated[list[str] | None, _option("Only answer about these.", "COLUMN,…")] = None,
    ignore: Annotated[list[str] | None, _option("Never speak of these.", "COLUMN,…")] = None,
    kind: Annotated[
        list[str] | None, _option("Read a column as text, list, yesno or number.", "COLUMN=KIND")
    ] = None,
    thing: Annotated[str | None, _option('What one row is, such as "hotel".', "NOUN")] = None,
    title: Annotated[str | None, _option("The heading of the chat page.", "TEXT")] = None,
    sheet: Annotated[str | None, _option("The sheet or database table to read.", "NAME")] = None,
    header_row: Annotated[int | None, _option("The row that holds the headers.", "N")] = None,
    decimal: Annotated[str | None, _option("The sign before decimals.", ".|,")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Write over a domain that is there, edits and all.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Turn a table into a domain folder, and print what was decided."""
    from policy_core.domain.importer import Choices, import_table
    from policy_core.domain.slots import SlotKind

    kinds = {}
    for entry in kind or ():
        column, _, wanted = entry.rpartition("=")
        if not column or wanted not in list(SlotKind):
            raise InputError(f"--kind {entry}: expected COLUMN={'|'.join(SlotKind)}")
        kinds[column] = SlotKind(wanted)
    choices = Choices(
        name=name,
        search=_columns(search),
        info=_columns(info),
        ignore=_columns(ignore),
        kinds=kinds,
        thing=thing,
        title=title,
        sheet=sheet,
        header_row=header_row,
        decimal=decimal,
        replace=replace,
    )
    with notices.status(f"Reading {table.name}"):
        imported = import_table(table, out, ontology, choices)
    for note in imported.notes:
        notices.print(f"Note: {note}")
    if as_json:
        decided = {"name_column": imported.name_column, "ignored": imported.ignored}
        print_json(_summary(imported.domain) | decided)
        return
    _print_domain(imported.domain)
    results.print(f"Names come from the column {imported.name_column!r}.")
    if imported.ignored:
        results.print(f"Not used: {', '.join(imported.ignored)}.")
    results.print(f"\nEdit the wording in {out / 'domain.toml'}, or start now:")
    results.print(f"  companion serve --domain {out}")


@commands.command()
def check(
    folder: Annotated[Path, typer.Argument(help="A domain folder.")], as_json: JsonFlag = False
) -> None:
    """Read a domain folder after an edit, and print its slots or what is wrong with it."""
    from policy_core.domain.folder import load_domain

    domain = load_domain(folder)
    if as_json:
        print_json(_summary(domain))
    else:
        _print_domain(domain)


def _columns(options: list[str] | None) -> list[str]:
    return [part.strip() for option in options or () for part in option.split(",") if part.strip()]


def _summary(domain: "Domain") -> dict[str, Any]:
    return {
        "rows": len(domain.rows),
        "search_slots": {slot: domain.slots[slot].values for slot in domain.asking_order},
        "info_slots": domain.info_slots,
        "kinds": {name: slot.kind for name, slot in domain.slots.items()},
    }


def _print_domain(domain: "Domain") -> None:
    results.print(f"{domain.title}: {len(domain.rows):,} {domain.things}\nSearch by:")
    width = max(map(len, domain.asking_order))
    for name in domain.asking_order:
        slot = domain.slots[name]
        shown = ", ".join(domain.spoken(name, value) for value in slot.values[:VALUES_SHOWN])
        more = len(slot.values) - VALUES_SHOWN
        shown += f" and {more:,} more" if more > 0 else ""
        results.print(f"  {name:{width}}  {slot.kind:6}  {shown}")
    results.print(f"Ask about: {', '.join(domain.info_slots) or 'nothing more'}.")
