"""The backbone's published weights, from Hugging Face or from a folder."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scenewise.arrays import Floats
from scenewise.errors import InputError

REPOSITORY = "facebook/dinov2-small"
_FILE = "model.safetensors"
_VARIABLE = "SCENEWISE_BACKBONE"


def named_weights(folder: str | os.PathLike[str] | None) -> Path | None:
    """Return the file of weights that the user named, here or in the environment, if any."""
    if not (place := folder or os.environ.get(_VARIABLE)):
        return None
    return Path(place) / _FILE if Path(place).is_dir() else Path(place)


def read_weights(folder: str | os.PathLike[str] | None = None) -> dict[str, Floats]:
    """Return DINOv2's arrays by name. Unless the user named a folder, they are fetched once and cached."""
    path = named_weights(folder) or _fetched()
    try:
        weights = load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise InputError(f"{path}: cannot read the backbone's weights, {_FILE} of {REPOSITORY}: {error}") from error
    if not {"embeddings.mask_token", "encoder.layer.0.mlp.fc1.weight"} <= weights.keys() or any(
        "register" in name for name in weights
    ):
        raise InputError(f"{path} does not hold a plain DINOv2, such as {REPOSITORY}")
    return weights


def _fetched() -> Path:
    cached = try_to_load_from_cache(REPOSITORY, _FILE)  # first, because a download asks the server even when cached
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, _FILE))
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise InputError(
            f"cannot fetch the backbone {REPOSITORY} ({type(error).__name__}). Connect once, or copy {_FILE} from "
            f"https://huggingface.co/{REPOSITORY} into a folder, and name that with --backbone or {_VARIABLE}"
        ) from error
