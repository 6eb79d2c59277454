"""A researcher's pages: setting a study up, following it, and paying for it."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from fastapi.responses import PlainTextResponse, Response

from app.services.accounts import Member
from app.services.refusals import Conflict, Invalid, NotFound
from app.services.runtime import Runtime
from app.services.studies import pay, plans, report
from app.services.studies.checks import check_study
from app.services.studies.links import INVITATION
from app.services.studies.places import places_taken
from app.services.studies.plans import Plan, Status, Study
from app.web.access import Admin, Services, public_address, runtime_of
from app.web.frames import Id
from app.web.pages import redirect, render

router = APIRouter(include_in_schema=False)

STUDIES = "/admin/studies"
WORKERS_A_PAGE = 200


@router.get(STUDIES)
async def studies_page(request: Request, services: Services, member: Admin) -> Response:
    read = services.database.read
    studies = [(study, await read(places_taken, study)) for study in await read(plans.find_studies)]
    return render(request, "studies/list.html", member=member, studies=studies)


def _form_page(
    request: Request, member: Member, values: dict[str, Any], error: Exception | None = None
) -> Response:
    arms = runtime_of(request).board.lines.values()
    status = getattr(error, "status", 200)
    form = {"member": member, "values": values, "arms": arms, "error": error}
    return render(request, "studies/form.html", status, **form)


@router.get(f"{STUDIES}/new")
async def new_study_page(request: Request, member: Admin, preset: str = "") -> Response:
    plan = Plan(name="-", **(plans.PROLIFIC if preset == "prolific" else {}))
    return _form_page(request, member, plan.model_dump(mode="json") | {"name": ""})


@router.get(f"{STUDIES}/{{key}}/edit")
async def edit_page(request: Request, services: Services, member: Admin, key: str) -> Response:
    study = await services.database.read(plans.get_study, key)
    return _form_page(request, member, study.plan.model_dump(mode="json"))


@router.post(f"{STUDIES}/new")
@router.post(f"{STUDIES}/{{key}}/edit")
async def save_study(request: Request, services: Services, member: Admin) -> Response:
    key, actor = request.path_params.get("key"), member.actor
    async with request.form(max_files=0) as form:
        values: dict[str, Any] = {name: form.get(name, "") for name in Plan.model_fields}
        values["arms"] = form.getlist("arms")
        values["questions"] = [line for line in values["questions"].splitlines() if line.strip()]
        compare = values["compare"] = "compare" in form
    try:
        plan = plans.checked_plan({name: values[name] for name in Plan.model_fields})
        if key is None:
            key = (await services.database.write(plans.create_study, plan, actor, compare)).key
        else:
            await services.database.write(plans.revise_study, key, plan, actor, compare)
    except (Invalid, Conflict) as refusal:
        return _form_page(request, member, values, refusal)
    return redirect(request, f"{STUDIES}/{key}")


async def _up_to_date(services: Runtime, key: str) -> Study:
    study = await services.database.read(plans.get_study, key)
    await asyncio.to_thread(check_study, services.database.store, study.id)
    return study


@router.get(f"{STUDIES}/{{key}}")
async def study_page(
    request: Request, services: Services, member: Admin, key: str, start: int = 0
) -> Response:
    study, read = await _up_to_date(services, key), services.database.read
    slips = await services.database.report(pay.payslips, study)
    return render(
        request,
        "studies/study.html",
        member=member,
        study=study,
        link=study.platform_link(public_address(request)),
        taken=await read(places_taken, study),
        report=await services.database.report(report.study_report, study),
        labels=report.ROW_LABELS,
        in_words=report.in_words,
        slips=slips,
        shown=range(len(slips))[max(0, start) :][:WORKERS_A_PAGE],
        bonus_files=len(pay.bonus_files(slips)),
    )


@router.post(f"{STUDIES}/{{key}}/status")
async def set_status(
    request: Request, services: Services, member: Admin, key: str, status: Annotated[Status, Form()]
) -> Response:
    await services.database.write(plans.set_status, key, status, member.actor)
    return redirect(request, f"{STUDIES}/{key}")


def _download(name: str, text: str) -> Response:
    return PlainTextResponse(
        text, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


@router.post(f"{STUDIES}/{{key}}/invitations")
async def invite(
    request: Request,
    services: Services,
    _: Admin,
    key: str,
    count: Annotated[int, Form(ge=1, le=1000)],
) -> Response:
    link = (await services.database.read(plans.get_study, key)).link(public_address(request))
    made = await services.database.write(plans.invite_workers, key, count)
    lines = (f"invitation {number},{link}?{INVITATION}={token}\n" for number, token in made)
    return _download("invitations.csv", "".join(lines))


async def _payslips(services: Runtime, key: str) -> list[pay.Payslip]:
    return await services.database.report(pay.payslips, await _up_to_date(services, key))


@router.get(f"{STUDIES}/{{key}}/approvals.txt")
async def approvals(services: Services, _: Admin, key: str) -> Response:
    return _download("approvals.txt", pay.approval_file(await _payslips(services, key)))


@router.get(f"{STUDIES}/{{key}}/bonuses-{{part}}.csv")
async def bonuses(services: Services, _: Admin, key: str, part: Id) -> Response:
    files = pay.bonus_files(await _payslips(services, key))
    if not 1 <= part <= len(files):
        raise NotFound("no_such_file", "There is no such file of bonuses.")
    return _download(f"bonuses-{part}.csv", files[part - 1])


@router.get(f"{STUDIES}/{{key}}/workers.json")
async def workers(services: Services, _: Admin, key: str) -> list[pay.Payslip]:
    return await _payslips(services, key)
