"""What the admins' pages share: who is looking, at which arm, and how a form is answered."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Query, Request
from fastapi.responses import Response
from pydantic import ValidationError
from sqlalchemy import Connection

from app.services.accounts import Member
from app.services.admin.outcomes import Users, has_dialogues
from app.services.changes import Actor
from app.services.intervals import FEW
from app.services.lines import Line, all_lines
from app.services.refusals import Invalid, NotFound, Refusal
from app.services.runtime import Runtime
from app.web.access import Admin, Services
from app.web.errors import as_refusal
from app.web.pages import redirect, render

Number = Annotated[int | None, Query(ge=0, lt=2**31)]

SHOWN = "shown-"  # Before the name of a hidden field that holds what the page showed.


@dataclass
class AdminVisit:
    request: Request
    services: Runtime
    member: Member
    form: dict[str, str] = field(default_factory=dict)  # What was sent, to show again if refused.
    refusal: Refusal | None = None

    @property
    def actor(self) -> Actor:
        return self.member.actor

    async def read_form(self) -> dict[str, str]:
        sent = await self.request.form(max_files=1)
        self.form = {name: value for name, value in sent.items() if isinstance(value, str)}
        if any("\x00" in value for value in self.form.values()):
            raise Invalid("bad_input", "That must not contain a NUL character.")
        return filled_in(self.form)

    def edited(self, name: str) -> bool:
        """Whether a field differs from what its page showed, which may be out of date by now."""
        return self.form.get(name, "") != self.form.get(f"{SHOWN}{name}")

    async def read_edits(self) -> dict[str, str]:
        sent = await self.read_form()
        return {n: v for n, v in sent.items() if not n.startswith(SHOWN) and self.edited(n)}

    async def choose(self, line_id: int | None, users: Users | None = None) -> "Choice":
        usual: Users = "simulated" if self.services.settings.simulated_users else "live"
        return await self.services.database.read(_choose, line_id, users, usual)

    def show(self, template: str, **values: Any) -> Response:
        return render(
            self.request,
            f"admin/{template}.html",
            self.refusal.status if self.refusal else 200,
            member=self.member,
            error=self.refusal and str(self.refusal),
            sent=self.form,
            done=self.request.query_params.get("done"),
            few=FEW,
            **values,
        )

    def done(self, what: str, path: str, **query: object) -> Response:
        return redirect(self.request, f"{path}?{urlencode(query | {'done': what})}")

    async def attempt(
        self, work: Callable[[], Awaitable[Response]], again: Callable[[], Awaitable[Response]]
    ) -> Response:
        """Do what a form asks. If that is refused, show its page again, as it was filled in."""
        try:
            response = await work()
        except (Refusal, ValidationError) as error:
            self.refusal = as_refusal(error)
            return await again()
        await self.services.board.refresh()  # So that the very next chat meets the change.
        return response


@dataclass(frozen=True)
class Choice:
    lines: list[Line]
    line: Line
    users: Users


def filled_in(fields: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value.strip()}


def _choose(
    connection: Connection, line_id: int | None, users: Users | None, usual: Users
) -> Choice:
    lines = all_lines(connection)
    line = next((line for line in lines if line_id in (None, line.id)), None)
    if line is None:
        raise NotFound("no_such_arm", "There is no such arm.")
    kinds: tuple[Users, ...] = (usual, "live", "simulated")
    present = (kind for kind in kinds if has_dialogues(connection, line.id, kind))
    return Choice(lines, line, users or next(present, usual))


async def _visit(request: Request, services: Services, member: Admin) -> AdminVisit:
    return AdminVisit(request, services, member)


Visit = Annotated[AdminVisit, Depends(_visit)]
