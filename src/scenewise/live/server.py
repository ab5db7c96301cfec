"""Listening for the page, and serving it from a thread."""

import errno
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

import uvicorn

from scenewise.errors import InputError
from scenewise.live.app import make_app
from scenewise.live.guard import is_loopback
from scenewise.live.masking import masked
from scenewise.live.session import Session

_MOST_CONNECTIONS = 64  # each may hold one frame


@dataclass(frozen=True, eq=False)
class Door:
    """A listening socket, and the token that it asks for."""

    listener: socket.socket
    token: str | None

    @property
    def is_local(self) -> bool:
        return is_loopback(self.listener.getsockname()[0])

    @property
    def link(self) -> str:
        host, port = self.listener.getsockname()[:2]
        host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}/" + (f"?{urlencode({'token': self.token})}" if self.token else "")


@contextmanager
def listening(host: str, port: int, token: str | None = None) -> Iterator[Door]:
    """Take the port, or any free one for 0. An address other than loopback gets a token if none is given."""
    if token is not None and not (token.strip() and token.isprintable()):
        raise InputError("a token is printable text, and not empty")
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 if there is one
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"--host is one of this machine's addresses, which {masked(host)!r} is not") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is taken; choose another with --port, or --port 0 for any") from error
        raise InputError(f"cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}") from error
    with listener:
        # Connections inherit this. Without it, each frame waits 40 ms for its header to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield Door(listener, token or (None if is_loopback(listener.getsockname()[0]) else secrets.token_urlsafe(24)))


@contextmanager
def serving(session: Session, door: Door) -> Iterator[None]:
    """Serve the page until the block ends. Signals stay with the caller."""
    config = uvicorn.Config(
        make_app(session, door.token),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # it would hold the token
        proxy_headers=False,
        limit_concurrency=_MOST_CONNECTIONS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([door.listener.dup()],), name="scenewise-page", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(1.5)  # a viewer that has stopped reading would hold it up for ever
