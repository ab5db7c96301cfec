"""Object detection that uses the whole scene.

Names are imported on first use, so that `import scenewise` and `scenewise --help` load nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenewise.checking.sets import check
    from scenewise.dataset import Dataset, Labels, Sample
    from scenewise.detections import Detections, Moment
    from scenewise.device import set_device
    from scenewise.errors import InputError
    from scenewise.exporting.pipeline import export
    from scenewise.gists import gist, synthesize
    from scenewise.io.box_files.reading import DetectionFile
    from scenewise.io.datasets import read_dataset
    from scenewise.io.depth import set_bits
    from scenewise.io.images import load_image
    from scenewise.io.in_memory import as_detections
    from scenewise.model import Model, load
    from scenewise.place_model import PlaceModel
    from scenewise.place_training import train_places
    from scenewise.report.page import write_report
    from scenewise.scoring import evaluate
    from scenewise.suggesting.rounds import suggest
    from scenewise.training.pipeline import train
    from scenewise.training.unlabelled import train_unlabelled

__all__ = [
    "Dataset",
    "DetectionFile",
    "Detections",
    "InputError",
    "Labels",
    "Model",
    "Moment",
    "PlaceModel",
    "Sample",
    "as_detections",
    "check",
    "evaluate",
    "export",
    "gist",
    "load",
    "load_image",
    "read_dataset",
    "set_bits",
    "set_device",
    "suggest",
    "synthesize",
    "train",
    "train_places",
    "train_unlabelled",
    "write_report",
]

_HOMES = {
    "Dataset": "dataset",
    "DetectionFile": "io.box_files.reading",
    "Detections": "detections",
    "InputError": "errors",
    "Labels": "dataset",
    "Model": "model",
    "Moment": "detections",
    "PlaceModel": "place_model",
    "Sample": "dataset",
    "as_detections": "io.in_memory",
    "check": "checking.sets",
    "evaluate": "scoring",
    "export": "exporting.pipeline",
    "gist": "gists",
    "load": "model",
    "load_image": "io.images",
    "read_dataset": "io.datasets",
    "set_bits": "io.depth",
    "set_device": "device",
    "suggest": "suggesting.rounds",
    "synthesize": "gists",
    "train": "training.pipeline",
    "train_places": "place_training",
    "train_unlabelled": "training.unlabelled",
    "write_report": "report.page",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'scenewise' has no attribute {name!r}")
    return getattr(import_module(f"scenewise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
