"""What the page is told. Classes are numbered through all the models, and positions are fractions of the picture."""

import io
import json
from collections import Counter
from typing import Any

import numpy as np
from PIL import Image

from scenewise.arrays import Floats, Pixels
from scenewise.draw import class_colour
from scenewise.live.analysis import Models, Reading
from scenewise.live.browser import Browser
from scenewise.live.session import HISTORY, Session, View
from scenewise.places.belief import Belief
from scenewise.report.prior import expectation

_LONGEST_SIDE = 1280
_QUALITY = 80
_ROWS = 96


def setup(session: Session) -> dict[str, Any]:
    """Return what stays the same throughout a session."""
    models = session.models
    uses = Counter(name for model in models.detectors for name in model.classes)
    classes = [
        (name, file if uses[name] > 1 else "", model.outlook is not None)
        for model, file in zip(models.detectors, models.names, strict=True)
        for name in model.classes
    ]
    return {
        "source": session.source.name,
        "browser": isinstance(session.source, Browser),
        "classes": [
            {"name": name, "model": file, "prior": prior, "colour": "#" + bytes(class_colour(index)).hex()}
            for index, (name, file, prior) in enumerate(classes)
        ],
        "unhelped": [file for model, file in zip(models.detectors, models.names, strict=True) if not model.context],
        "places": models.places.labels if models.places else None,
        "history": HISTORY,
    }


def update(session: Session, count: int, view: View, prior: int, since: float) -> bytes:
    """Return a line of JSON and then the JPEG that it describes, with one class's prior and the newer beliefs."""
    facts: dict[str, Any] = {
        "count": count,
        "state": view.state,
        "message": view.message,
        "context": session.context,
        "analysed": view.analysed,
        "dropped": view.dropped,
        "rate": view.rate,
        "beliefs": [{"time": time, **_belief(belief)} for time, belief in view.beliefs if time > since],
        "reading": view.reading and _reading(session.models, view.reading, prior),
    }
    return json.dumps(facts).encode() + b"\n" + (_jpeg(view.reading.pixels) if view.reading else b"")


def _reading(models: Models, reading: Reading, prior: int) -> dict[str, Any]:
    height, width = reading.pixels.shape[:2]
    facts: dict[str, Any] = {"context": reading.context, "boxes": [], "presence": [], "prior": None, "unfamiliar": []}
    for model, file, finding in zip(models.detectors, models.names, reading.findings, strict=True):
        first, found = len(facts["presence"]), finding.detections
        edges = found.xyxy / [width, height, width, height]
        facts["boxes"] += _rounded(np.column_stack([edges, found.scores, first + found.class_ids]))
        facts["presence"] += _rounded(finding.presence)
        if model.outlook and finding.gist is not None:
            if not model.outlook.familiarity.knows(finding.gist):
                facts["unfamiliar"].append(file)
            if 0 <= prior - first < len(model.classes):
                rows, side = expectation(model.outlook.prior, finding.gist, prior - first, _ROWS)
                facts["prior"] = {"class": prior, "rows": _rounded(rows), "side": side}
    return facts | {"belief": reading.belief and _belief(reading.belief)}


def _belief(belief: Belief) -> dict[str, Any]:
    return {
        "label": belief.label,
        "probabilities": _rounded(belief.probabilities),
        "unknown": belief.unknown,
        "category": belief.category,
    }


def _rounded(values: Floats) -> Any:
    return np.asarray(values, np.float64).round(4).tolist()


def _jpeg(pixels: Pixels) -> bytes:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.reduce(-(-max(image.size) // _LONGEST_SIDE)).save(file, "JPEG", quality=_QUALITY)
    return file.getvalue()
