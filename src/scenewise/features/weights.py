"""The published weights of the backbone and of the student's trunk, from Hugging Face or from a folder."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scenewise.arrays import Floats
from scenewise.errors import InputError

REPOSITORY = "facebook/dinov2-small"
_TRUNK = "timm/mobilenetv3_large_100.ra_in1k"
_FILE = "model.safetensors"
_VARIABLE, _TRUNK_VARIABLE = "SCENEWISE_BACKBONE", "SCENEWISE_TRUNK"


def named_weights(folder: str | os.PathLike[str] | None, variable: str = _VARIABLE) -> Path | None:
    """Return the file of weights that the user named, here or in the environment, if any."""
    if not (place := folder or os.environ.get(variable)):
        return None
    return Path(place) / _FILE if Path(place).is_dir() else Path(place)


def named_trunk() -> Path | None:
    """Return the file of the student's weights that the environment names, if any."""
    return named_weights(None, _TRUNK_VARIABLE)


def read_weights(folder: str | os.PathLike[str] | None = None) -> dict[str, Floats]:
    """Return DINOv2's arrays by name. Unless the user named a folder, they are fetched once and cached."""
    path = named_weights(folder) or _fetched(REPOSITORY, f"--backbone or {_VARIABLE}")
    weights = _read(path, REPOSITORY)
    if not {"embeddings.mask_token", "encoder.layer.0.mlp.fc1.weight"} <= weights.keys() or any(
        "register" in name for name in weights
    ):
        raise InputError(f"{path} does not hold a plain DINOv2, such as {REPOSITORY}")
    return weights


def read_trunk() -> dict[str, Floats]:
    """Return the arrays that a student starts from, in the same way."""
    path = named_trunk() or _fetched(_TRUNK, _TRUNK_VARIABLE)
    weights = _read(path, _TRUNK)
    if not {"conv_stem.weight", "blocks.0.0.conv_pw.weight", "blocks.5.0.conv_pwl.weight"} <= weights.keys():
        raise InputError(f"{path} does not hold a MobileNetV3, such as {_TRUNK}")
    return weights


def _read(path: Path, repository: str) -> dict[str, Floats]:
    try:
        return load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{path}: cannot read the backbone's weights, {_FILE} of {repository}: {error}") from error


def _fetched(repository: str, naming: str) -> Path:
    cached = try_to_load_from_cache(repository, _FILE)  # first, because a download asks the server even when cached
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise InputError(
            f"cannot fetch the backbone {repository} ({type(error).__name__}). Connect once, or copy {_FILE} from "
            f"https://huggingface.co/{repository} into a folder, and name that with {naming}"
        ) from error
