"""How many bits of a 16-bit pixel are in use. This imports nothing heavy, so that `--help` is quick.

The user's choice lives in the environment, where every thread and child process finds it.
"""

import os

from scenewise.errors import InputError

VARIABLE = "SCENEWISE_BITS"
_CHOICES = {str(bits): bits for bits in range(8, 17)}


def set_bits(bits: int | None) -> None:
    """Scale every 16-bit image and video in this process from so many bits. With None, each decides for itself."""
    if bits is None:
        os.environ.pop(VARIABLE, None)
    else:
        os.environ[VARIABLE] = str(_checked(bits, "the number of bits"))


def chosen_bits() -> int | None:
    """Return the depth that the user chose, if any. It changes the pixels, so it is among a run's settings."""
    text = os.environ.get(VARIABLE, "").strip()
    return _checked(text, VARIABLE) if text else None


def bits_for(brightest: int) -> int:
    """Return the chosen depth, or else the smallest usual one that holds this value."""
    return chosen_bits() or next(bits for bits in (10, 12, 14, 16) if brightest < 2**bits)


def _checked(bits: object, what: str) -> int:
    if str(bits) not in _CHOICES:
        raise InputError(f"{what} is a whole number from 8 to 16, not {bits!r}")
    return _CHOICES[str(bits)]
