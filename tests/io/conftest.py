import json

import pytest
from PIL import Image


@pytest.fixture
def make(tmp_path):
    """Write a tree of files and return its root. A tuple is an image's (width, height[, EXIF orientation])."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, tuple):
                exif = Image.Exif()
                exif[0x0112] = (*content, 1)[2]
                Image.new("RGB", content[:2]).save(path, exif=exif)
            elif isinstance(content, bytes):
                path.write_bytes(content)
            else:
                path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return tmp_path

    return write
