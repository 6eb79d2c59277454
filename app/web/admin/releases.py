"""An arm's versions: freezing, resuming, retraining and rolling back."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import Response

from app.services import releases
from app.services.admin.alerts import worker_is_running
from app.services.admin.comparison import list_versions, version_after
from app.services.admin.outcomes import Users
from app.web.admin.visits import Number, Visit
from app.web.frames import Id

router = APIRouter(prefix="/admin/releases", include_in_schema=False)

_ORDERS = {"freeze": releases.freeze, "resume": releases.resume, "retrain": releases.retrain}


@router.get("")
async def releases_page(
    visit: Visit,
    arm: Number = None,
    users: Users | None = None,
    before: Number = None,
    learned: Number = None,
) -> Response:
    choice = await visit.choose(arm, users)
    if learned is not None:
        before = await visit.services.database.read(version_after, choice.line.id, learned)
    versions = await visit.services.database.report(
        list_versions, choice.line, choice.users, before
    )
    running = worker_is_running(choice.line)
    return visit.show("releases", choice=choice, versions=versions, worker_running=running)


@router.post("/{arm}/{order}")
async def give_order(
    visit: Visit, arm: Id, order: Literal["freeze", "resume", "retrain"]
) -> Response:
    async def work() -> Response:
        await visit.services.database.write(_ORDERS[order], arm, visit.actor)
        return visit.done(order, "/admin/releases", arm=arm)

    return await visit.attempt(work, lambda: releases_page(visit, arm))


@router.post("/{arm}/serve/{number}")
async def roll_back(visit: Visit, arm: Id, number: Id) -> Response:
    async def work() -> Response:
        await visit.services.database.write(releases.roll_back, arm, number, visit.actor)
        return visit.done("serve", "/admin/releases", arm=arm)

    return await visit.attempt(work, lambda: releases_page(visit, arm))
