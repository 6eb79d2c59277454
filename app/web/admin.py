"""The dashboard."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.services import reports
from app.web.access import Admin, Services
from app.web.pages import render

router = APIRouter(tags=["admin"])


@router.get("/admin", include_in_schema=False)
async def dashboard_page(request: Request, member: Admin) -> HTMLResponse:
    return render(request, "dashboard.html", member=member)


@router.get("/api/admin/dashboard")
async def dashboard(services: Services, _: Admin) -> dict[str, Any]:
    return await services.database.read(reports.dashboard, services.board.line)
