"""Puts the routes together, and serves them."""

import asyncio
import gc
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from socket import socket
from types import FrameType
from typing import Any

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from memstream import tracing
from memstream.api.console.pages import page_routes
from memstream.api.http import chat, entities, feed, memories, operations, profile, tenants, users
from memstream.api.http.access import PROBLEMS
from memstream.api.http.guard import Guard, refuse_unknown_parameters
from memstream.api.http.introduction import INTRODUCTION
from memstream.api.http.tokens import Forbidden, Unauthorized
from memstream.api.http.traces import Traced
from memstream.api.service.wiring import Backend
from memstream.api.service.writing import StillPending
from memstream.domain.errors import MemstreamError, NotFound, Refused
from memstream.domain.fields import clean_text
from memstream.settings import Settings

_STATUSES = ((Unauthorized, 401), (Forbidden, 403), (NotFound, 404), (Refused, 422), (StillPending, 504))
_ROUTERS = (
    *(chat.router, memories.router, entities.router, profile.router, users.router, feed.router),
    tenants.router,
    *(memories.aliases, profile.aliases, operations.probes, operations.router),
)


def _fault(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"invalid JSON: {fault['ctx']['error']}, at character {fault['loc'][-1]}"
    if fault["loc"] == ("body",) and isinstance(fault["input"], bytes):
        return "Content-Type: expected application/json"
    field = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    return f"{field}: {fault['msg'].removeprefix('Value error, ')}"


async def _problem(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": clean_text("; ".join(map(_fault, error.errors()[:5])))}, 422)
    status = next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": clean_text(str(error))}, status, headers)


def build_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Backend(settings) as app.state.backend, app.state.backend.maintaining_recall():
            gc.freeze()
            gc.set_threshold(20_000)  # loading a user makes thousands of objects, and no cycles
            yield

    app = FastAPI(
        title="memstream",
        version=version("memstream"),
        summary="Long-term memory for chat assistants.",
        description=INTRODUCTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # Or a DELETE whose last id is empty or `..` could be redirected to the route that erases the user.
        redirect_slashes=False,
        dependencies=[Depends(refuse_unknown_parameters)],
        # FastAPI's own spans and logs quote paths and queries.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((MemstreamError, HTTPException, RequestValidationError), _problem),
    )
    app.state.closing = asyncio.Event()
    app.add_middleware(Guard, has_tokens=settings.token is not None)
    if tracing.is_on():
        app.add_middleware(Traced)
    for router in _ROUTERS:
        app.include_router(router, responses=PROBLEMS)
    app.router.routes.extend(page_routes())
    return app


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second, to see whether it should stop."""
        closing = self.config.app.state.closing  # type: ignore[union-attr]
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), 1)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.config.app.state.closing.set()  # type: ignore[union-attr]
        super().handle_exit(sig, frame)


def serve(settings: Settings, listener: socket) -> None:
    config = uvicorn.Config(
        build_app(settings),
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=10,
        timeout_keep_alive=75,
    )
    _Server(config).run([listener])
