"""`scenewise live`. Like the other commands, it imports its work only when it runs."""

from typing import Annotated

import typer
from typer import Argument, Option


def register(app: typer.Typer) -> None:
    app.command()(live)


def live(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="Detection models, and at most one place model.")],
    source: Annotated[
        str,
        Option(
            "--source",
            metavar="SOURCE",
            envvar="SCENEWISE_SOURCE",
            help="A video file, a camera's number or device, a stream's URL, or `browser` for the page's own camera.",
        ),
    ],
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 8421,
    token: Annotated[
        str | None, Option(metavar="TEXT", envvar="SCENEWISE_TOKEN", help="By default, one is made where needed.")
    ] = None,
    retries: Annotated[int, Option(metavar="N", min=0, help="How often to try a lost stream or camera again.")] = 5,
    loop: Annotated[bool, Option("--loop", help="Play a video file again and again.")] = False,
    camera: Annotated[str, Option(metavar="NAME", help="Which of a model's fixed cameras the source is.")] = "",
) -> int:
    """Watch models at work on a camera, a stream or a video, in a local page."""
    from scenewise.cli.terminal import tell
    from scenewise.live.run import run

    return run(
        models,
        source,
        host=host,
        port=port,
        token=token,
        retries=retries,
        loop=loop,
        camera=camera,
        tell=lambda line: tell([line]),
    )
