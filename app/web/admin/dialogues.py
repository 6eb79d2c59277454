"""Finding dialogues, reading their traces, and setting them or their participants aside."""

from typing import Literal
from urllib.parse import urlencode

from fastapi import APIRouter
from fastapi.responses import Response

from app.services import transcripts
from app.services.admin import curation
from app.services.admin.search import Filters, find_dialogues
from app.services.admin.trace import trace
from app.services.lines import all_lines
from app.web.admin.visits import Visit, filled_in

router = APIRouter(prefix="/admin", include_in_schema=False)

Treatment = Literal["exclude", "include", "delete"]


@router.get("/dialogues")
async def list_page(visit: Visit) -> Response:
    database = visit.services.database
    filters = Filters.model_validate(filled_in(visit.request.query_params))
    found = await database.report(find_dialogues, filters)
    asked = filters.model_dump(mode="json", exclude_none=True)
    return visit.show(
        "dialogues",
        asked=asked,
        dialogues=found.dialogues,
        older=found.go_on_before and urlencode(asked | {"before": found.go_on_before}),
        lines=await database.read(all_lines),
    )


@router.get("/dialogues/{dialogue_id}")
async def trace_page(visit: Visit, dialogue_id: str) -> Response:
    database = visit.services.database
    dialogue = await database.read(transcripts.get_dialogue, dialogue_id)
    pipeline = await visit.services.board.pipeline(dialogue["domain_id"], dialogue["policy_id"])
    return visit.show("trace", **await database.report(trace, dialogue_id, pipeline))


@router.post("/dialogues/{dialogue_id}/{treatment}")
async def treat_dialogue(visit: Visit, dialogue_id: str, treatment: Treatment) -> Response:
    database = visit.services.database

    async def work() -> Response:
        if treatment == "delete":
            await curation.delete_dialogue(database, dialogue_id, visit.actor)
            return visit.done(treatment, "/admin/dialogues")
        excluded = treatment == "exclude"
        await database.write(curation.exclude_dialogue, dialogue_id, excluded, visit.actor)
        return visit.done(treatment, f"/admin/dialogues/{dialogue_id}")

    return await visit.attempt(work, lambda: trace_page(visit, dialogue_id))


@router.get("/participants/{participant_id}")
async def participant_page(visit: Visit, participant_id: str) -> Response:
    database = visit.services.database
    person = await database.report(curation.describe_participant, participant_id)
    found = await database.report(find_dialogues, Filters(participant=participant_id))
    return visit.show("participant", person=person, dialogues=found.dialogues)


@router.post("/participants/{participant_id}/{treatment}")
async def treat_participant(visit: Visit, participant_id: str, treatment: Treatment) -> Response:
    database = visit.services.database
    if treatment == "delete":
        await curation.delete_participant(database, participant_id, visit.actor)
        return visit.done(treatment, "/admin/data")
    await curation.exclude_participant(
        database, participant_id, treatment == "exclude", visit.actor
    )
    return visit.done(treatment, f"/admin/participants/{participant_id}")
