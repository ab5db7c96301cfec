"""Who may reach the page: its own user, and no other site that the user's browser has open."""

import ipaddress
import re
import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Return whether a name or an address can only mean this machine. Names are not looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Checks every request before `app` sees it. The `public` paths hold no data, and need no token."""

    def __init__(self, app: ASGIApp, token: str | None, public: Collection[str]) -> None:
        self._app, self._token, self._public = app, token, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        await (self._app if refusal is None else PlainTextResponse(refusal, 403))(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> str | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if self._token is None:
            # Any site can point its own name at 127.0.0.1, and then counts as this page's origin.
            if not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
                return "Without a token, this page answers only to localhost."
        elif path not in self._public:
            given = request.query_params.get("token", "")
            if not secrets.compare_digest(given.encode(), self._token.encode()):
                return "The token is missing or wrong. Open the whole link that `scenewise live` printed."
        is_link = path == "/" and request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_own_site = is_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own_site or headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return "Other sites may not use this page."
        return None
