"""Comparing arms, adding them, and changing their settings."""

from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.services import arms, changes
from app.services.admin.comparison import COMPARED, compare_arms
from app.services.admin.outcomes import Users
from app.services.lines import Start
from app.web.admin.visits import Number, Visit
from app.web.frames import Id
from policy_core.teaching.schemes import SCHEMES
from policy_core.tracking.trackers import DEFAULT_TRACKER, TRACKERS

router = APIRouter(prefix="/admin", include_in_schema=False)


class NewArm(BaseModel):
    name: str
    start: Start = Start.RULES
    weight: int = 0
    scheme: str | None = None
    budget: int | None = None
    learner: str = arms.LEARNERS[0]
    tracker: str = DEFAULT_TRACKER


class TopUp(BaseModel):
    amount: Annotated[int, Field(ge=1, le=arms.MOST_BUDGET)]


@router.get("/arms")
async def arms_page(visit: Visit, users: Users | None = None) -> Response:
    choice = await visit.choose(None, users)
    active = [line for line in choice.lines if line.active]
    return visit.show(
        "arms",
        choice=choice,
        rows=await visit.services.database.report(compare_arms, active, choice.users),
        compared=COMPARED,
        schemes=list(SCHEMES),
        learners=list(arms.LEARNERS),
        trackers=list(TRACKERS),
    )


@router.post("/arms")
async def add_arm(visit: Visit) -> Response:
    def create(connection: Connection, asked: NewArm) -> None:
        arms.create_arm(connection, **asked.model_dump(), actor=visit.actor)

    async def work() -> Response:
        await visit.services.database.write(create, NewArm.model_validate(await visit.read_form()))
        return visit.done("add", "/admin/arms")

    return await visit.attempt(work, lambda: arms_page(visit))


@router.get("/settings")
async def settings_page(visit: Visit, arm: Number = None) -> Response:
    choice = await visit.choose(arm)
    return visit.show("settings", choice=choice, schemes=list(SCHEMES), thresholds=arms.THRESHOLDS)


@router.post("/settings/{arm}/{order}")
async def change_arm(
    visit: Visit, arm: Id, order: Literal["save", "top-up", "retire", "bring-back", "make-main"]
) -> Response:
    write, actor = visit.services.database.write, visit.actor

    async def work() -> Response:
        form = await visit.read_edits()
        match order:
            case "save":
                await write(arms.change_settings, arm, arms.ArmSettings.model_validate(form), actor)
            case "top-up":
                await write(arms.top_up, arm, TopUp.model_validate(form).amount, actor)
            case "make-main":
                await write(arms.make_main, arm, actor)
            case _:
                await write(arms.set_retired, arm, order == "retire", actor)
        return visit.done(order, "/admin/settings", arm=arm)

    return await visit.attempt(work, lambda: settings_page(visit, arm))


@router.get("/changes")
async def changes_page(visit: Visit, before: Number = None) -> Response:
    listed = await visit.services.database.read(changes.history, before)
    return visit.show("changes", changes=listed, has_more=len(listed) == changes.LISTED)
