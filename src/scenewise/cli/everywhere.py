"""`--bits` and `--device`, which every command that has a use for them takes, and none has to pass on."""

from functools import partial
from typing import Annotated, Any

from typer import Context, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

from scenewise.device import Device, chosen_device, set_device
from scenewise.io.depth import chosen_bits, set_bits

_WITHOUT = {"bits": ("demo", "features", "export"), "device": ("check", "features", "export")}
_HELP = "How many bits of 16-bit pixels are in use; by default the fewest that hold each image or video."
_holder = Typer(add_completion=False)


def _choose_bits(context: Context, bits: int | None) -> None:
    context.find_root().call_on_close(partial(set_bits, chosen_bits()))
    if bits is not None:
        set_bits(bits)


def _choose_device(context: Context, device: Device | None) -> None:
    context.find_root().call_on_close(partial(set_device, chosen_device()))
    if device is not None:
        set_device(device)


@_holder.command()
def _declare(
    bits: Annotated[int | None, Option(metavar="N", help=_HELP, callback=_choose_bits, expose_value=False)] = None,
    device: Annotated[
        Device | None,
        Option(help="Where networks run; by default the CPU.", callback=_choose_device, expose_value=False),
    ] = None,
) -> None:
    """Typer makes options only from a function's signature."""


class Commands(TyperGroup):
    """The program's commands, with the options added to each."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        shared = get_command(_holder).params
        for name, command in self.commands.items():
            command.params.extend(option for option in shared if name not in _WITHOUT[str(option.name)])
