"""`--bits`, which every command that reads pixels takes, and none has to pass on."""

from functools import partial
from typing import Annotated, Any

from typer import Context, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

from scenewise.io.depth import chosen_bits, set_bits

_WITHOUT_INPUT_IMAGES = ("demo", "features")
_HELP = "How many bits of 16-bit pixels are in use; by default the fewest that hold each image or video."
_holder = Typer(add_completion=False)


def _choose(context: Context, bits: int | None) -> None:
    context.find_root().call_on_close(partial(set_bits, chosen_bits()))
    if bits is not None:
        set_bits(bits)


@_holder.command()
def _declare(
    bits: Annotated[int | None, Option(metavar="N", help=_HELP, callback=_choose, expose_value=False)] = None,
) -> None:
    """Typer makes options only from a function's signature."""


class Commands(TyperGroup):
    """The program's commands, with the option added to each."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        shared = get_command(_holder).params
        for name, command in self.commands.items():
            if name not in _WITHOUT_INPUT_IMAGES:
                command.params.extend(shared)
