"""A whole run of the live view, from the model files to the exit status."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from scenewise.errors import InputError
from scenewise.live.analysis import load_models
from scenewise.live.browser import Browser
from scenewise.live.server import Door, listening, serving
from scenewise.live.session import Session, View
from scenewise.live.sources import Video, find_source

_FAREWELL = 1.0  # seconds for the pages to learn how it ended


def run(
    models: Sequence[str],
    source: str,
    *,
    host: str,
    port: int,
    token: str | None,
    retries: int,
    loop: bool,
    camera: str = "",
    tell: Callable[[str], None],
) -> int:
    """Serve until the video ends or Ctrl-C. Return 1 if some frames were damaged, and raise if the source is lost."""
    frames = Browser() if source == "browser" else find_source(source, retries=retries, loop=loop)
    if loop and not isinstance(frames, Video):
        raise InputError(f"--loop is for a video file, which {frames.name} is not")
    with listening(host, port, token) as door:
        session = Session(load_models(models, camera), frames, tell)
        with suppress(KeyboardInterrupt):
            _serve(session, door, tell)
    if session.error:
        raise session.error
    view = session.view
    tell(f"{view.message or 'Stopped.'} Frames analysed: {view.analysed}; dropped to keep up: {view.dropped}.")
    if frames.damaged:
        tell(f"skipped: damaged frames of {frames.name}, {frames.damaged} in all")
    return 1 if frames.damaged else 0


def _serve(session: Session, door: Door, tell: Callable[[str], None]) -> None:
    with serving(session, door), session:
        if not isinstance(session.source, Browser):
            _wait(session, lambda view: view.state != "waiting")
            if not session.view.analysed:
                return
        print(door.link, flush=True)
        tell(f"Open that link to see {session.source.name}. Ctrl-C stops.")
        if not door.is_local:
            tell("Anyone with the link can watch, and the connection is not encrypted.")
        _wait(session, lambda view: view.is_over)
        time.sleep(_FAREWELL)


def _wait(session: Session, until: Callable[[View], bool]) -> None:
    while not until(session.view):
        time.sleep(0.05)  # which Ctrl-C interrupts on every system, as it does not a lock
