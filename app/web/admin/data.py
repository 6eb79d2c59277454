"""Exporting dialogues, finding a participant, and the retention period."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.responses import Response, StreamingResponse
from pydantic import BaseModel, Field

from app.services.admin import curation
from app.services.admin.alerts import doubted_participants
from app.services.lines import get_line
from app.services.raters import Discount
from app.web.admin.visits import Visit, filled_in
from app.web.frames import Number
from app.web.pages import redirect

router = APIRouter(prefix="/admin", include_in_schema=False)

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


class Export(BaseModel):
    format: Literal["jsonl", "csv"] = "jsonl"
    arm: Number | None = None
    participant: str | None = None


class Retention(BaseModel):
    days: Annotated[int, Field(ge=1, le=curation.LONGEST_RETENTION)] | None = None


@router.get("/data")
async def data_page(visit: Visit) -> Response:
    database, choice = visit.services.database, await visit.choose(None)
    doubted: dict[str, Discount] = {}
    for line in choice.lines:
        doubted |= await database.report(doubted_participants, line.id)
    days = await database.read(curation.retention_days)
    return visit.show("data", lines=choice.lines, doubted=doubted, retention=days)


@router.get("/export")
async def export(visit: Visit) -> Response:
    services = visit.services
    asked = Export.model_validate(filled_in(visit.request.query_params))
    # Refuse now what the command would refuse after the download had begun.
    if asked.arm is not None:
        await services.database.read(get_line, asked.arm)
    if asked.participant is not None:
        await services.database.read(curation.get_participant, asked.participant)
    services.children.check_room()
    options = [f"--{name}={value}" for name, value in asked.model_dump(exclude_none=True).items()]
    name = f"companion-{datetime.now(UTC):%Y-%m-%d}.{asked.format}"
    return StreamingResponse(
        services.children.stream("export", *options),
        media_type=MEDIA_TYPES[asked.format],
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.post("/data/retention")
async def set_retention(visit: Visit) -> Response:
    async def work() -> Response:
        days = Retention.model_validate(await visit.read_form()).days
        if visit.edited("days"):
            await visit.services.database.write(curation.set_retention, days, visit.actor)
        return visit.done("retention", "/admin/data")

    return await visit.attempt(work, lambda: data_page(visit))


@router.post("/data/participant")
async def find_participant(visit: Visit) -> Response:
    async def work() -> Response:
        wanted = (await visit.read_form()).get("participant", "").strip().lower()
        person = await visit.services.database.read(curation.get_participant, wanted)
        return redirect(visit.request, f"/admin/participants/{person['id']}")

    return await visit.attempt(work, lambda: data_page(visit))
