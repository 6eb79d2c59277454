"""`companion demo`: the whole loop with simulated people, in a scratch store."""

import signal
import subprocess
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from app.cli.output import JsonFlag, notices, print_json, progress_bar
from policy_core.errors import InputError

commands = typer.Typer()

THINKING_SECONDS = 0.25  # Slow enough to follow in the console.


@commands.command()
def demo(
    dialogues: Annotated[int, typer.Option(min=1, max=100_000, help="How many to hold.")] = 600,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    seed: Annotated[int, typer.Option(help="Which simulated users come.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Watch a policy learn from scratch, from simulated users and a simulated teacher."""
    import asyncio

    from app.cli.processes import spawn, stop
    from app.db.store import open_store
    from app.demo.actors import SIMULATED_TEACHERS_BUDGET
    from app.demo.show import Show
    from app.services import reports
    from app.settings import Settings
    from policy_core.experiments.metrics import risk_index

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(*() if as_json else (KeyboardInterrupt,)), ExitStack() as running:
        folder = running.enter_context(TemporaryDirectory(prefix="companion-demo-"))
        # Not read from the environment, which may name a real store.
        settings = Settings.model_construct(
            data=Path(folder),
            port=port,
            from_scratch=True,
            # A person who comes late should still find some budget to teach with.
            budget=SIMULATED_TEACHERS_BUDGET if as_json else None,
            rate_limit=False,
            simulated_users=True,
        )
        server = spawn(settings, "serve", stdout=subprocess.PIPE)
        running.callback(stop, server)
        address = _announce(server)
        store = running.enter_context(closing(open_store(settings)))
        show = Show(address, store, seed, 0.0 if as_json else THINKING_SECONDS)
        with progress_bar() as progress:
            task = progress.add_task("Simulated dialogues", total=dialogues)
            outcomes = asyncio.run(show.run(range(dialogues), lambda _: progress.advance(task)))
        with store.read() as connection:
            counts = reports.status(connection)
        latest = outcomes[-200:]
        summary = {
            "outcomes": outcomes,
            "teacher_turns": counts["teacher_turns"],
            "policy_versions": counts["latest_version"],
            "risk_index": risk_index(outcomes),
            "final_success": sum(latest) / len(latest),
        }
        if as_json:
            print_json(summary)
            return
        notices.print(
            f"{summary['final_success']:.0%} of the last {len(latest)} simulated users succeeded, "
            f"with {summary['teacher_turns']} taught turns. Still serving: Ctrl-C stops it."
        )
        server.wait()


def _announce(server: subprocess.Popen[bytes]) -> str:
    """Pass on the addresses that the server prints when it is ready, and return its own."""
    assert server.stdout is not None
    lines = []
    for line in server.stdout:
        lines.append(line.decode().rstrip())
        if "/join/" in lines[-1]:
            break
    else:
        raise InputError("The demo's server did not start.")
    notices.print("\n".join(lines))
    notices.print(
        "Open that last link to see the dashboard. Go on duty in the console, and the simulated "
        "teacher gives you its seat. The store is deleted when the demo stops."
    )
    return lines[0].split()[-1].rstrip("/")
