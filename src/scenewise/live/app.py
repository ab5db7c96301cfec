"""The page's routes. A page asks for each frame when it is ready for one, so nothing queues up for a slow viewer."""

from importlib.resources import files

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from scenewise.errors import InputError
from scenewise.live import messages
from scenewise.live.browser import MOST_BYTES, Browser
from scenewise.live.guard import Guard
from scenewise.live.session import Session

_ASSETS = {
    "/live.css": "text/css",
    "/live.js": "text/javascript",
    "/camera.js": "text/javascript",
    "/drawing.js": "text/javascript",
}
_LONGEST_POLL = 1.0


def make_app(session: Session, token: str | None) -> ASGIApp:
    """Return the guarded application. Plain functions here run in threads, beside the decoder and the models."""

    def asset(request: Request) -> Response:
        path = request.scope["path"]
        content = (files("scenewise.live") / "page" / (path[1:] or "index.html")).read_bytes()
        return Response(content, media_type=_ASSETS.get(path, "text/html"))

    def setup(_: Request) -> Response:
        return JSONResponse(messages.setup(session))

    def frame(request: Request) -> Response:
        try:
            after, prior = (int(request.query_params.get(name, -1)) for name in ("after", "prior"))
            since = float(request.query_params.get("since", -1))
        except ValueError:
            raise HTTPException(400, "after, prior and since are numbers") from None
        count, view = session.views.after(after, _LONGEST_POLL)
        return Response(messages.update(session, count, view, prior, since), media_type="application/octet-stream")

    async def context(request: Request) -> Response:
        if (word := await _body(request, 8)) not in (b"on", b"off"):
            raise HTTPException(400, "context is on or off")
        session.context = word == b"on"
        return Response(status_code=204)

    async def camera(request: Request) -> Response:
        if not isinstance(session.source, Browser):
            raise HTTPException(409, "this session's source is not `browser`")
        jpeg, sender = await _body(request, MOST_BYTES), request.query_params.get("sender", "")
        try:
            if not await run_in_threadpool(session.source.receive, jpeg, sender):
                raise HTTPException(409, "another page is sending its camera")
        except InputError as error:
            raise HTTPException(400, str(error)) from error
        return Response(status_code=204)

    routes = [
        *(Route(path, asset) for path in ("/", *_ASSETS)),
        Route("/setup", setup),
        Route("/frame", frame),
        Route("/context", context, methods=["PUT"]),
        Route("/camera", camera, methods=["PUT"]),
    ]
    return Guard(Starlette(routes=routes), token, _ASSETS)


async def _body(request: Request, most: int) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > most:
                raise HTTPException(413, f"at most {most} bytes are taken here")
    except ClientDisconnect:
        raise HTTPException(400) from None
    return bytes(body)
