"""The addresses that the page calls. None takes a path: they name files by the keys that the server gave out."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import anyio
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from jsr.errors import InputError
from jsr.page import changes, drops, sample, saving, views
from jsr.page.films import Input
from jsr.page.views import Json
from jsr.page.workspace import GoneError, Workspace

_ASSETS = Path(__file__).with_name("assets")
# Windows lets any program change the system's table of types, and a module of another type does not run.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_BYTES = "application/octet-stream"
_LARGEST_REQUEST = 2**20
_SPARE_DISK = 2**28


class TooLargeError(InputError):
    """It is refused by its declared size, before any of it is read."""


def application(space: Workspace) -> Starlette:
    def route(method: str, path: str, handler: Callable[..., Any]) -> Route:
        """`handler` gets the workspace, the JSON or the query, and the path's parts. None answers with the state."""

        def answer(asked: Json, parts: Json) -> Response:
            value = handler(space, asked, **parts)
            return (
                value if isinstance(value, Response) else JSONResponse(views.state(space) if value is None else value)
            )

        async def endpoint(request: Request) -> Response:
            asked = dict(request.query_params) if method in ("GET", "DELETE") else await _json(request)
            return await run_in_threadpool(answer, asked, request.path_params)

        return Route(f"/api/{path}", endpoint, methods=[method])

    async def upload(request: Request) -> Response:
        return await _upload(space, request)

    def refuse(_: Request, error: Exception) -> Response:
        status = 404 if isinstance(error, GoneError) else 413 if isinstance(error, TooLargeError) else 400
        words = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        return JSONResponse({"error": views.plainly(words, space.folder)}, status)

    routes = [
        *(_asset(f"/{path.name}", path) for path in _ASSETS.iterdir() if path.suffix in _TYPES),
        _asset("/", _ASSETS / "index.html"),
        route("GET", "constants", lambda *_: views.constants()),
        route("GET", "state", _state),
        route("PATCH", "settings", changes.change_settings),
        route("POST", "drops", lambda space, _: {"drop": space.begin_drop()}),
        Route("/api/drops/{drop}", upload, methods=["PUT"]),
        route("POST", "drops/{drop}", lambda space, _, drop: space.add(drops.items_in(space.drop(drop, end=True)))),
        route("DELETE", "drops/{drop}", lambda space, _, drop: shutil.rmtree(space.drop(drop, end=True), True)),
        route("POST", "sample", _add_sample),
        route("PATCH", "items/{name}", lambda space, asked, name: changes.change_item(space, space.item(name), asked)),
        route("POST", "items/{name}/share/{what}", lambda s, _, name, what: changes.share(s, s.item(name), what)),
        route("POST", "items/{name}/merge", lambda space, asked, name: changes.merge(space, space.item(name), asked)),
        route("POST", "cancel", _on_chosen(Workspace.cancel)),
        route("POST", "resume", _on_chosen(Workspace.resume)),
        route("POST", "remove", _on_chosen(Workspace.remove)),
        route("POST", "prepare", _on_chosen(Workspace.prepare_to_save)),
        route("GET", "thumbnails/{key}", _thumbnail),
        route(
            "GET", "films/{key}/{index:int}", lambda space, _, key, index: views.frame(space, space.film(key), index)
        ),
        route("GET", "films/{key}/{index:int}/{level:int}/{column:int}/{row:int}", _tile),
        route("POST", "films/{key}/{index:int}/readings", _readings),
        route("GET", "results", _results),
        route("GET", "reports", _reports),
    ]
    return Starlette(routes=routes, exception_handlers=dict.fromkeys((InputError, OSError, ClientDisconnect), refuse))


def _asset(address: str, path: Path) -> Route:
    return Route(address, lambda _: FileResponse(path, media_type=_TYPES[path.suffix]))


def _declared_size(request: Request, limit: int) -> int:
    if "transfer-encoding" in request.headers:
        raise InputError("The request does not declare its size.")
    if (size := int(request.headers.get("content-length", 0))) > limit:
        raise TooLargeError(f"It is larger than the limit of {limit:,} bytes.")
    return size


async def _json(request: Request) -> Json:
    if not _declared_size(request, _LARGEST_REQUEST):
        return {}
    try:
        return dict(await request.json())
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request is not a JSON object.") from None


async def _upload(space: Workspace, request: Request) -> Response:
    size, drop = _declared_size(request, drops.LARGEST_FILE), request.path_params["drop"]
    path = drops.place_for(space.drop(drop), request.query_params.get("name", ""))
    if size + _SPARE_DISK > shutil.disk_usage(space.folder).free:
        raise TooLargeError("The disk has no room for a copy of it. Set TMPDIR to a folder on another disk.")
    partial = space.new_folder() / "partial"
    try:
        async with await anyio.open_file(partial, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        with space.lock:
            space.drop(drop)  # It may have ended meanwhile.
            if path.exists():
                raise InputError("Another of these files has the same name. Add it by itself.")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.rename(path)
    finally:
        shutil.rmtree(partial.parent, ignore_errors=True)
    return JSONResponse({})


def _state(space: Workspace, asked: Json) -> Response | None:
    return Response(status_code=204) if asked.get("known") == str(space.version) else None


def _on_chosen(action: Callable[..., None]) -> Callable[[Workspace, Json], None]:
    return lambda space, asked: action(space, space.chosen(asked.get("item")))


def _add_sample(space: Workspace, _: Json) -> None:
    sample.write(folder := space.new_folder())
    [item] = drops.items_in(folder)
    item.note = sample.NOTE
    space.add([item])


def _thumbnail(space: Workspace, _: Json, key: str) -> Response:
    film = space.film(key)
    return Response((film if isinstance(film, Input) else film.source).description.thumbnail, media_type="image/png")


def _tile(space: Workspace, _: Json, key: str, index: int, **place: int) -> Response:
    return Response(space.projector.plane(space.film(key), index).tile(**place), media_type=_BYTES)


def _readings(space: Workspace, asked: Json, key: str, index: int) -> list[Json]:
    """A result's come with its input's."""
    film = space.film(key)
    plane, markers = space.projector.plane(film, index), changes.read_markers(asked.get("markers"))
    if isinstance(film, Input):
        return views.readings(plane, None, markers)
    return views.readings(space.projector.plane(film.source, index), plane, markers)


def _results(space: Workspace, asked: Json) -> Response:
    if not (groups := saving.results(space, space.chosen(asked.get("item")))):
        raise GoneError("There is no result to save yet.")
    if "item" not in asked:
        return _archive(f"results_x{space.settings.scale}.zip", groups)
    # A browser would not keep a hidden file's name, and the record in it is no part of the data.
    files = [file._replace(name=Path(file.name.name)) for file in groups[0] if not file.name.name.startswith(".")]
    if len(files) > 1:
        return _archive(f"{min((file.name for file in files), key=lambda name: len(name.name)).stem}.zip", [files])
    assert isinstance(files[0].content, Path)
    return FileResponse(files[0].content, media_type=_BYTES, headers=_saved_as(files[0].name.name))


def _reports(space: Workspace, asked: Json) -> Response:
    if "item" in asked:
        name, content = saving.report(space, space.item(asked["item"]))
        return Response(content, media_type="image/png", headers=_saved_as(name.name))
    items = [item for item in space.chosen(None) if item.shown(space.settings)]
    return _archive(f"pictures_x{space.settings.scale}.zip", ([saving.report(space, item)] for item in items))


def _archive(name: str, groups: Iterable[list[saving.File]]) -> Response:
    return StreamingResponse(saving.archive(groups), media_type="application/zip", headers=_saved_as(name))


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
