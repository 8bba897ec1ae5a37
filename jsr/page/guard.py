"""Any site that the user visits can send requests to this machine. Only the page's own are answered."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)  # A tunnel may change the port.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # The browser's cache would outlive the temporary files.
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = PlainTextResponse("jsr answers only its own page, at 127.0.0.1 or localhost.", 403)
        await (app if _is_own(scope) else refusal)(scope, receive, send_with_headers)

    return answer


def _is_own(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # A link elsewhere may open the page, and nothing more.
    invited = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or scope["path"] == "/"
    return bool(_OWN_HOST.fullmatch(host)) and headers.get("origin", f"http://{host}") == f"http://{host}" and invited
