"""The admins' pages."""

from fastapi import APIRouter

from app.web.admin import arms, dashboard, data, dialogues, releases, tables

router = APIRouter()
for _module in (dashboard, dialogues, releases, arms, tables, data):
    router.include_router(_module.router)
