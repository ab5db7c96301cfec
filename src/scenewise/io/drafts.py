"""A folder of images with draft labels: a labelme file beside each, and one CVAT file for them all."""

import json
import os
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from PIL import Image

from scenewise.arrays import Pixels
from scenewise.boxes import rounded
from scenewise.detections import Detections
from scenewise.errors import InputError
from scenewise.io.folders import absolute, list_files
from scenewise.io.images import is_image_name, plain_suffix
from scenewise.io.markup import read_xml, xml_text
from scenewise.io.names import folded, image_stem
from scenewise.io.output import check_outputs, whole_file

CVAT_FILE = "annotations.xml"
_LABELME_VERSION = "5.5.0"
_LONGEST_STEM = 200  # bytes, of the 255 that disks allow


class Drafts:
    """Only ever adds to the folder, since a person may have corrected whatever is there. `images` were there before."""

    def __init__(self, folder: str | os.PathLike[str], classes: Sequence[str], inputs: Iterable[Path]) -> None:
        self.folder, self._classes = absolute(folder), classes
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder for the drafts")
        check_outputs([self.folder / CVAT_FILE], inputs)
        present = list_files(self.folder, deep=False) if self.folder.exists() else []
        self.images = [path for path in present if is_image_name(path.name)]
        listed = [Path(image.get("name", "")) for image in self._document().findall("image")]
        self._taken = {folded(path.stem) for path in (*present, *listed)}
        self._added: list[Element] = []

    def add(self, name: str, source: Path, pixels: Pixels, found: Detections) -> Path:
        """Write a copy of an image and its labelme file, and return the copy's path.

        Labelling tools disagree on rotation tags, depth and colour modes, so such an image is saved as the model saw
        it, and so is a video's frame.
        """
        suffix, (height, width, _) = plain_suffix(source), pixels.shape
        copy = self.folder / (self._free_stem(name) + (suffix or ".png"))
        with whole_file(copy) as file:
            if suffix:
                file.write(source.read_bytes())
            else:
                Image.fromarray(pixels).save(file, "PNG", compress_level=3)
        boxes = list(zip(found.labels, rounded(found.xyxy, 2).tolist(), strict=True))
        with whole_file(copy.with_suffix(".json")) as file:
            file.write(json.dumps(_labelme(copy.name, width, height, boxes), indent=2).encode())
        self._added.append(_cvat_image(copy.name, width, height, boxes))
        return copy

    def finish(self) -> None:
        """Append the new images to the CVAT file, as it is by now."""
        root = self._document()
        labels = root.find("meta/*/labels")
        if labels is not None:
            declared = {label.findtext("name") for label in labels}
            for name in (name for name in map(xml_text, self._classes) if name not in declared):
                SubElement(SubElement(labels, "label"), "name").text = name
        ids = [int(key) for image in root.findall("image") if (key := image.get("id", "")).isdecimal()]
        # CVAT numbers a task's images in the order of their names.
        for number, image in enumerate(sorted(self._added, key=lambda one: one.attrib["name"]), max([-1, *ids]) + 1):
            image.attrib = {"id": str(number), **image.attrib}
            root.append(image)
        indent(root)
        with whole_file(self.folder / CVAT_FILE) as file:
            ElementTree(root).write(file, "utf-8", xml_declaration=True)

    def _document(self) -> Element:
        if not (path := self.folder / CVAT_FILE).exists():
            root = Element("annotations")
            SubElement(root, "version").text = "1.1"
            SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
        elif (root := read_xml(path)).tag != "annotations" or root.find("track") is not None:
            raise InputError(f"{path} is not a CVAT file for images; choose another folder for the drafts")
        return root

    def _free_stem(self, name: str) -> str:
        """Return one plain file name, whatever folders or signs the image's own has."""
        whole = name[: name.rfind("/") + 1] + image_stem(name)
        signs = "".join(c if c in "-." or unicodedata.category(c)[0] in "LMN" else "_" for c in whole)
        plain = signs.encode()[-_LONGEST_STEM:].decode(errors="ignore").lstrip("._-") or "image"
        tries = (plain if number == 1 else f"{plain}-{number}" for number in count(1))
        stem = next(stem for stem in tries if folded(stem) not in self._taken)
        self._taken.add(folded(stem))
        return stem


def _labelme(name: str, width: int, height: int, boxes: Sequence[tuple[str, list[float]]]) -> dict[str, object]:
    shapes: list[dict[str, object]] = [
        {"label": label, "points": [edges[:2], edges[2:]], "group_id": None, "shape_type": "rectangle", "flags": {}}
        for label, edges in boxes
    ]
    picture = {"imagePath": name, "imageData": None, "imageHeight": height, "imageWidth": width}
    return {"version": _LABELME_VERSION, "flags": {}, "shapes": shapes, **picture}


def _cvat_image(name: str, width: int, height: int, boxes: Sequence[tuple[str, list[float]]]) -> Element:
    image = Element("image", name=name, width=str(width), height=str(height))
    for label, edges in boxes:
        corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, edges), strict=True))
        SubElement(image, "box", {"label": xml_text(label), "source": "auto", "occluded": "0", **corners})
    return image
