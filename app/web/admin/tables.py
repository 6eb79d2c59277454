"""Uploading a table, trying it, and switching to it."""

import asyncio
from collections.abc import Sequence

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import TypeAdapter
from starlette.datastructures import UploadFile

from app.services.admin import uploads
from app.services.refusals import Invalid
from app.services.switching import switch_domain
from app.web.admin.visits import Visit
from app.web.frames import LONGEST_TEXT, Id, Message
from app.web.middleware import LARGEST_TABLE, too_large
from policy_core.episode import MAX_TURNS

router = APIRouter(prefix="/admin/tables", include_in_schema=False)

_MESSAGES = TypeAdapter(list[Message])


@router.get("")
async def tables_page(visit: Visit) -> Response:
    return visit.show(
        "tables",
        tables=await visit.services.database.read(uploads.list_domains),
        in_service=visit.services.board.line.domain_id,
        largest=LARGEST_TABLE,
    )


@router.post("/upload")
async def upload(visit: Visit) -> Response:
    services = visit.services

    async def work() -> Response:
        choices = await visit.read_form()
        file = (await visit.request.form()).get("table")
        if not isinstance(file, UploadFile) or not file.filename:
            raise Invalid("no_file", "Choose a file to upload.")
        if (file.size or 0) > LARGEST_TABLE:
            raise too_large(LARGEST_TABLE)
        table = file.filename, await file.read()
        domain_id = await uploads.import_table(
            services.database, services.children, *table, choices, visit.actor
        )
        return visit.done("upload", f"/admin/tables/{domain_id}")

    try:
        return await visit.attempt(work, lambda: tables_page(visit))
    finally:
        await visit.request.close()


async def _table_page(visit: Visit, domain_id: int, messages: Sequence[str] = ()) -> Response:
    board = visit.services.board
    table = await visit.services.database.read(uploads.get_domain, domain_id)
    pipeline = await board.pipeline(domain_id)
    return visit.show(
        "table",
        table=table,
        domain=pipeline.domain,
        in_service=board.line.domain_id == domain_id,
        keeps_policy=board.line.signature == pipeline.domain.signature,
        welcome=pipeline.welcome(),
        exchanges=await asyncio.to_thread(uploads.trial_chat, pipeline, messages),
        longest_text=LONGEST_TEXT,
    )


@router.get("/{domain_id}")
async def table_page(visit: Visit, domain_id: Id) -> Response:
    return await _table_page(visit, domain_id)


@router.post("/{domain_id}")
async def try_table(visit: Visit, domain_id: Id) -> Response:
    sent = (await visit.request.form(max_files=0)).getlist("message")[:MAX_TURNS]
    messages = _MESSAGES.validate_python([text for text in sent if str(text).strip()])
    return await _table_page(visit, domain_id, messages)


@router.post("/{domain_id}/switch")
async def switch(visit: Visit, domain_id: Id) -> Response:
    services = visit.services
    await services.database.read(uploads.get_domain, domain_id)
    domain = (await services.board.pipeline(domain_id)).domain
    await services.database.write(switch_domain, domain, domain_id, visit.actor)
    await services.board.refresh()
    return visit.done("switch", f"/admin/tables/{domain_id}")


@router.post("/{domain_id}/discard")
async def discard(visit: Visit, domain_id: Id) -> Response:
    async def work() -> Response:
        await visit.services.database.write(uploads.discard, domain_id, visit.actor)
        return visit.done("discard", "/admin/tables")

    return await visit.attempt(work, lambda: _table_page(visit, domain_id))
