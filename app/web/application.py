"""The web application, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from app.paths import STATIC
from app.services.lines import active_line
from app.services.runtime import Runtime
from app.web import (
    accounts,
    admin,
    channels,
    chat,
    console,
    phone,
    speech,
    study,
    study_admin,
    teaching,
    team,
)
from app.web.errors import handle_errors
from app.web.middleware import BodyLimit, PrefixCheck, SecurityHeaders
from app.web.openapi import describe_api


def create_app(runtime: Runtime) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with runtime.running():
            yield

    app = FastAPI(
        title="Companion",
        version=version("companion-teaching"),
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both viewers load their scripts from another site.
        redoc_url=None,
    )
    app.state.runtime = runtime
    app.add_middleware(BodyLimit)
    app.add_middleware(PrefixCheck)
    app.add_middleware(SecurityHeaders)
    handle_errors(app)
    for module in (
        chat,
        study,
        study_admin,
        console,
        teaching,
        accounts,
        team,
        admin,
        speech,
        phone,
        channels,
    ):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        await runtime.database.read(active_line)
        return {"status": "ok"}

    describe_api(app)
    return app
