"""Commands that run the service and look after its store."""

import logging
import os
import signal
import socket
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from app.cli.options import Data, Port, settings_for, store_in
from app.cli.output import JsonFlag, notices, print_json, results
from policy_core.errors import InputError

commands = typer.Typer()

SERVER_START_SECONDS = 30
WORKER_NICENESS = 5  # On a busy host, chats come first.


@commands.command()
def serve(
    data: Data = None,
    port: Port = None,
    host: Annotated[str | None, typer.Option(help="By default, 127.0.0.1.")] = None,
    domain: Annotated[Path | None, typer.Option(metavar="DIR", help="A domain folder.")] = None,
    scheme: Annotated[str | None, typer.Option(help="default, none, EAPC+SUT, …")] = None,
    budget: Annotated[int | None, typer.Option(help="Requests that teachers may answer.")] = None,
    from_scratch: Annotated[
        bool | None,
        typer.Option("--from-scratch/--from-rules", help="Where a new policy starts."),
    ] = None,
    worker: Annotated[bool | None, typer.Option(help="Run a worker too.")] = None,
    rate_limit: Annotated[bool | None, typer.Option(help="Limit new dialogues.")] = None,
) -> None:
    """Migrate the store, then serve chat, console and dashboard, with a worker beside them."""
    from app.cli.processes import follow_parent, worker_beside

    settings = settings_for(
        data,
        port=port,
        host=host,
        domain=domain,
        scheme=scheme,
        budget=budget,
        from_scratch=from_scratch,
        worker=worker,
        rate_limit=rate_limit,
    )
    _prepare_process(logging.WARNING)
    follow_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        listener = running.enter_context(_bind(settings.host, settings.port))
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        if settings.worker:  # First, so that it loads torch while we load the rest.
            running.enter_context(worker_beside(settings))

        from app.db.store import open_store
        from app.services.accounts import invite_first_admin
        from app.services.address import remember_address
        from app.services.runtime import Runtime
        from app.services.switching import choose_line
        from app.web.server import Server

        store = running.enter_context(closing(open_store(settings)))
        for note in choose_line(store, settings):
            notices.print(note)
        with store.write() as connection:
            first_admin = invite_first_admin(connection)
            remember_address(connection, settings)

        def announce() -> None:
            results.print(f"Chat:       {settings.address}/")
            results.print(f"Teach:      {settings.address}/teach")
            results.print(f"Dashboard:  {settings.address}/admin")
            results.print(f"Store:      {store}")
            if first_admin:
                results.print(f"Create the first admin: {settings.address}/join/{first_admin}")
            notices.print("Press Ctrl-C to stop.")

        Server(Runtime(settings, store), announce).run([listener])


@commands.command("worker")
def run_worker(
    data: Data = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Don't list each version.")] = False,
) -> None:
    """Learn from the stored dialogues and publish policy versions."""
    from app.cli.processes import follow_parent

    settings = settings_for(data)
    _prepare_process(logging.WARNING if quiet else logging.INFO)
    follow_parent()

    from app.db.store import open_store
    from app.services.lines import active_line
    from app.worker.loop import Worker

    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        opened = open_store(settings)
    except InputError:
        # The server that started us meets the same fault, says so once, and stops us.
        if quiet and stop.wait(SERVER_START_SECONDS):
            return
        raise
    with closing(opened) as store:
        if not quiet:
            notices.print(f"Learning from {store}. Press Ctrl-C to stop.")
            with store.read() as connection:
                if active_line(connection) is None:
                    notices.print("It is empty, so there is nothing to do until it is served.")
        os.nice(WORKER_NICENESS)
        Worker(store, settings.gate_environment).run(stop)


@commands.command()
def status(data: Data = None, as_json: JsonFlag = False) -> None:
    """Counts from the store, whether or not it is being served."""
    from app.services import reports

    with (
        store_in(data) as store,
        store.read() as connection,
    ):
        counts = reports.status(connection)
    if as_json:
        print_json(counts)
        return
    for name, count in counts.items():
        results.print(f"{name.replace('_', ' '):<20}{count:>10,}")


@commands.command()
def invite(
    data: Data = None,
    admin: Annotated[bool, typer.Option("--admin", help="As an admin, not a teacher.")] = False,
    reset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Let this member choose a new password.")
    ] = None,
    port: Port = None,
) -> None:
    """Print a one-time link with which a teacher or an admin joins, or resets a password."""
    from app.db.store import open_store
    from app.services import accounts
    from app.services.address import served_address

    settings = settings_for(data, port=port)
    with closing(open_store(settings, create=False)) as store, store.write() as connection:
        if reset is None:
            role = accounts.Role.ADMIN if admin else accounts.Role.TEACHER
            token = accounts.invite(connection, role)
        elif member := accounts.find_by_name(connection, reset):
            token = accounts.invite_to_reset(connection, member["id"])
        else:
            raise InputError(f"There is no member named {reset!r}.")
        address = served_address(connection, settings)
    results.print(f"{address}/join/{token}")


def _prepare_process(level: int) -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("app").setLevel(level)
    # Our matrices are tiny: a thread pool would only burn the cores that serve people.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Try another --port.") from None
