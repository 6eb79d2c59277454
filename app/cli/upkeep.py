"""Commands for whatever supervises the service: a migration step, and health checks."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import Data, Port, settings_for, store_in
from app.cli.output import notices, results
from policy_core.errors import InputError

if TYPE_CHECKING:
    from app.settings import Settings

commands = typer.Typer()

ANSWER_SECONDS = 5


@commands.command()
def migrate(data: Data = None) -> None:
    """Create the store's tables, or bring them up to this release."""
    with notices.status("Migrating"), store_in(data, create=True) as store:
        results.print(f"The store at {store} is up to date.")


@commands.command()
def health(
    data: Data = None,
    port: Port = None,
    worker: Annotated[
        bool, typer.Option("--worker", help="Ask instead whether every arm has a live worker.")
    ] = False,
) -> None:
    """Exit with 0 if the web process on this host can take a dialogue, and with 1 if not."""
    settings = settings_for(data, port=port)
    if worker:
        _check_worker(settings)
    else:
        _check_web(settings)
    results.print("Healthy.")


def _check_web(settings: "Settings") -> None:
    import httpx

    # Not the public address, at which another replica may answer.
    url = f"{settings.model_copy(update={'public_url': None}).address}/healthz"
    try:
        answer = httpx.get(url, timeout=ANSWER_SECONDS, trust_env=False)
    except httpx.HTTPError as error:
        raise InputError(f"{url} does not answer: {error}.") from None
    if not answer.is_success:
        raise InputError(f"{url} answers {answer.status_code} {answer.reason_phrase}.")


def _check_worker(settings: "Settings") -> None:
    from app.db.store import open_store
    from app.services.admin.alerts import worker_is_running
    from app.services.lines import active_lines

    with closing(open_store(settings, create=False)) as store, store.read() as connection:
        lines = active_lines(connection)
    if not lines:
        raise InputError(f"{store} has never been served, so no worker is learning.")
    if idle := [line.name for line in lines if not (line.frozen or worker_is_running(line))]:
        raise InputError(f"No worker is learning for {', '.join(idle)}.")
