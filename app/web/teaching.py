"""Teaching at the teacher's own pace: review, watching, verdicts, the inbox and practice."""

from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query
from pydantic import Field, model_validator

from app.services import inbox, lessons, practice, review, watch
from app.services.runtime import Runtime
from app.services.transcripts import get_dialogue
from app.web.access import Services, Teacher
from app.web.frames import MOST_ACTS, ActIn, Body, Id, Message, Name, Number, exactly_one_of
from policy_core.episode import MAX_TURNS
from policy_core.teaching.advice import Advice
from policy_core.turn import Pipeline

router = APIRouter(prefix="/api/teach", tags=["teaching"])

Json = dict[str, Any]


class TurnRef(Body):
    dialogue: Name
    turn: Number


class LessonIn(TurnRef):
    model_config = exactly_one_of(
        "action", "good", example={"dialogue": "ID", "turn": 1, "good": True}
    )

    source: Literal["review", "watch"] = "review"
    action: Number | None = None
    good: bool | None = None
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.action is None) == (self.good is None):
            raise ValueError("give either action (an example) or good (a critique)")
        return self


class Verdict(Body):
    success: bool | None


class Meaning(TurnRef):
    acts: Annotated[list[ActIn], Field(min_length=1, max_length=MOST_ACTS)]


class Practice(Body):
    seed: Number
    actions: list[Number] = Field(default_factory=list, max_length=MAX_TURNS)


class Synonym(Body):
    phrase: Annotated[Message, Field(max_length=100)]
    slot: Name
    value: Name


async def _pipeline_of(services: Runtime, dialogue_id: str) -> Pipeline:
    dialogue = await services.database.read(get_dialogue, dialogue_id)
    return await services.board.pipeline(dialogue["domain_id"], dialogue["policy_id"])


async def _turn_view(services: Runtime, key: review.TurnKey) -> Json:
    pipeline = await _pipeline_of(services, key[0])
    return await services.database.read(review.past_turn_view, pipeline, key)


@router.get("/review")
async def review_queue(
    services: Services,
    _: Teacher,
    skip: Annotated[list[str] | None, Query(max_length=200, description="DIALOGUE:TURN")] = None,
) -> Json:
    skipped, read = set(skip or ()), services.database.read
    arms = [line for line in services.board.lines.values() if line.budget_used < line.budget]
    queues = [await read(review.next_question, line.id, skipped) for line in arms]
    question, _longest = max(queues, key=lambda queue: queue[1], default=(None, 0))
    answer = {"waiting": sum(waiting for _, waiting in queues), "budget_spent": not arms}
    if question is None:
        return answer | {"request": None}
    view = await _turn_view(services, question.turn)
    return answer | {"request": view | {"alike": question.alike}}


@router.post("/lessons")
async def teach_turn(services: Services, member: Teacher, body: LessonIn) -> Json:
    lesson = await services.database.write(
        lessons.teach_past_turn,
        body.dialogue,
        body.turn,
        member.id,
        lessons.Source(body.source),
        Advice(body.action, body.good),
        body.seconds,
    )
    return {"lesson": lesson}


@router.delete("/lessons/{lesson_id}", status_code=204)
async def undo_lesson(services: Services, member: Teacher, lesson_id: Id) -> None:
    owner = None if member.is_admin else member.id
    await services.database.write(lessons.undo_lesson, lesson_id, owner)


@router.get("/dialogues")
async def list_dialogues(services: Services, _: Teacher) -> Json:
    domain = (await services.board.main_pipeline()).domain
    return await services.database.read(watch.list_dialogues, list(services.board.lines), domain)


@router.get("/dialogues/{dialogue_id}")
async def watch_dialogue(services: Services, _: Teacher, dialogue_id: str) -> Json:
    domain = (await _pipeline_of(services, dialogue_id)).domain
    return await services.database.read(watch.watch_dialogue, dialogue_id, domain)


@router.get("/dialogues/{dialogue_id}/turns/{turn}")
async def look_at_turn(services: Services, _: Teacher, dialogue_id: str, turn: Id) -> Json:
    return await _turn_view(services, (dialogue_id, turn))


@router.put("/dialogues/{dialogue_id}/verdict", status_code=204)
async def give_verdict(
    services: Services, member: Teacher, dialogue_id: str, body: Verdict
) -> None:
    await services.database.write(lessons.give_verdict, dialogue_id, member.id, body.success)


@router.get("/inbox")
async def read_inbox(services: Services, _: Teacher) -> Json:
    line, read = services.board.line, services.database.read
    return {
        "unclear": await read(inbox.list_unclear, list(services.board.lines), line.signature),
        "corrections": await read(inbox.list_corrections, line.signature),
        "fitting": await read(inbox.corrections_stamp, line.signature) != line.parser_stamp,
    }


@router.get("/vocabulary")
async def read_vocabulary(services: Services, _: Teacher) -> Json:
    return inbox.vocabulary((await services.board.main_pipeline()).domain)


@router.post("/corrections")
async def correct_meaning(services: Services, member: Teacher, body: Meaning) -> Json:
    domain = (await _pipeline_of(services, body.dialogue)).domain
    acts = tuple(act.to_act() for act in body.acts)
    correction = await services.database.write(
        inbox.correct, domain, member.id, body.dialogue, body.turn, acts
    )
    return {"correction": correction}


@router.post("/synonyms")
async def add_synonym(services: Services, member: Teacher, body: Synonym) -> Json:
    domain = (await services.board.main_pipeline()).domain
    correction = await services.database.write(
        inbox.add_synonym, domain, member.id, body.phrase, body.slot, body.value
    )
    return {"correction": correction}


@router.delete("/corrections/{correction_id}", status_code=204)
async def undo_correction(services: Services, _: Teacher, correction_id: Id) -> None:
    await services.database.write(inbox.undo_correction, correction_id)


@router.post("/dismissals", status_code=204)
async def dismiss_words(services: Services, _: Teacher, body: TurnRef) -> None:
    await services.database.write(inbox.dismiss, body.dialogue, body.turn)


@router.post("/practice")
async def practise(services: Services, _: Teacher, body: Practice) -> Json:
    board, pipeline = services.board, await services.board.main_pipeline()
    policy = await board.policy(board.line.id, board.version, pipeline)
    return practice.next_turn(pipeline, policy, body.seed, body.actions)
