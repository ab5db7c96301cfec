"""Where networks run and learn. The choice lives in the environment, where every thread and child process finds it."""

import os
from typing import Literal, TypeAlias, cast, get_args

from scenewise.errors import InputError

Device: TypeAlias = Literal["cpu", "cuda"]
VARIABLE = "SCENEWISE_DEVICE"


def set_device(device: Device) -> None:
    """Run and train every network of this process on the `cpu`, or on an NVIDIA GPU with `cuda`."""
    os.environ[VARIABLE] = _checked(device)


def chosen_device() -> Device:
    return _checked(os.environ.get(VARIABLE, "").strip() or "cpu")


def _checked(device: str) -> Device:
    if device not in get_args(Device):
        raise InputError(f"no device is named {device!r}; choose from {', '.join(get_args(Device))}")
    return cast(Device, device)
