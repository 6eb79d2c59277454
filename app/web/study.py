"""A worker's pages and calls. They use no cookie, and any site may frame them."""

from random import Random
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import Field

from app.services.refusals import NotFound, Refusal, Unidentified
from app.services.runtime import Runtime
from app.services.studies import links, visits
from app.services.studies.plans import Study, get_study
from app.web.access import Services, address_of, bearer_token
from app.web.frames import LONGEST_TEXT, Body, Number, Words
from app.web.middleware import content_policy
from app.web.pages import render

router = APIRouter(tags=["studies"])

Json = dict[str, Any]


class Arrival(Body):
    query: Annotated[str, Field(max_length=8000)]


class Consent(Body):
    given: bool


class Attempt(Body):
    task: Number


class Answers(Body):
    answers: Annotated[list[Words], Field(max_length=10)]


async def _pass(request: Request) -> str:
    if token := bearer_token(request):
        return token
    raise Unidentified("no_pass", "Send your pass as Authorization: Bearer PASS.")


Pass = Annotated[str, Depends(_pass)]


def _page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = render(request, f"studies/{template}.html", status, **values)
    page.headers["Content-Security-Policy"] = content_policy("*")
    return page


async def _identify(services: Runtime, study: Study, query: links.Query) -> links.Identity:
    return await services.database.read(links.identify, study, query, services.settings)


@router.get("/study/{key}", include_in_schema=False)
async def landing_page(request: Request, services: Services, key: str) -> HTMLResponse:
    """Writes nothing, so previews and link scanners leave no trace. Its script then arrives."""
    study, domain = None, await visits.current_domain(services)
    try:
        study = await services.database.read(get_study, key)
        who = await _identify(services, study, request.query_params.multi_items())
        if fault := await services.database.read(visits.admission_fault, study, who):
            raise fault
    except links.Anonymous as preview:
        _, card = visits.draw_task(domain, Random())
        return _page(request, "preview", study=study, notice=preview, card=card)
    except Refusal as refusal:
        return _page(request, "landing", refusal.status, study=study, error=refusal)
    return _page(request, "landing", study=study)


@router.get("/study/{key}/work", include_in_schema=False)
async def work_page(request: Request, services: Services, key: str) -> HTMLResponse:
    try:
        study = await services.database.read(get_study, key)
    except NotFound as refusal:
        return _page(request, "landing", refusal.status, study=None, error=refusal)
    pipeline = await services.board.main_pipeline()
    return _page(
        request,
        "work",
        study=study,
        domain=pipeline.domain,
        welcome=pipeline.welcome(),
        longest_text=LONGEST_TEXT,
        phone_number=services.settings.phone_number,
    )


@router.post("/api/studies/{key}/arrivals")
async def arrive(request: Request, services: Services, key: str, body: Arrival) -> Json:
    await services.new_dialogues.count(address_of(request))
    study = await services.database.read(get_study, key)
    try:
        who = await _identify(services, study, parse_qsl(body.query.removeprefix("?")))
    except links.Anonymous as preview:
        raise Unidentified(preview.code, str(preview)) from None
    token = await services.database.write(visits.arrive, key, who)
    return {"pass": token, "worker": who.worker, "submission": who.submission}


@router.post("/api/study/step")
async def next_step(services: Services, token: Pass) -> Json:
    domain = await visits.current_domain(services)
    return await services.database.write(visits.next_step, token, domain)


@router.post("/api/study/consent")
async def give_consent(services: Services, token: Pass, body: Consent) -> Json:
    domain = await visits.current_domain(services)
    return await services.database.write(visits.give_consent, token, domain, body.given)


@router.post("/api/study/dialogues")
async def start_attempt(services: Services, token: Pass, body: Attempt) -> Json:
    return await visits.start_attempt(services, token, body.task)


@router.post("/api/study/answers")
async def give_answers(services: Services, token: Pass, body: Answers) -> Json:
    domain = await visits.current_domain(services)
    return await services.database.write(visits.give_answers, token, domain, body.answers)
