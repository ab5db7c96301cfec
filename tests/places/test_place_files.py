from pathlib import Path

import pytest

from scenewise.errors import InputError
from scenewise.io.clips import as_items
from scenewise.io.places import find_cuts, read_places


@pytest.mark.parametrize(
    ("header", "options", "columns"),
    [
        ("file,Place,category", {}, {"label": "Place", "category": "category"}),
        ("file,place,category", {"label": "Category"}, {"label": "Category"}),
        ("file,place,category", {"category": "none"}, {"label": "place"}),
        ("file,room,category", {}, {"label": "room", "category": "category"}),
        ("file,room,kind", {"label": "room", "category": "kind"}, {"label": "room", "category": "kind"}),
    ],
)
def test_columns_are_chosen(tmp_path, header, options, columns):
    (tmp_path / "walk.csv").write_text(f"{header}\nb/2.jpg,x,y\nb/1.jpg,x,y")
    places = read_places(tmp_path / "walk.csv", **options)
    assert places.columns == columns
    assert [item.path for item in places.items] == [tmp_path / "b/2.jpg", tmp_path / "b/1.jpg"]


def test_unclear_labels_are_refused(tmp_path):
    (tmp_path / "walk.csv").write_text("file,room,kind\n1.jpg,x,y")
    with pytest.raises(InputError, match="--label; it has room, kind"):
        read_places(tmp_path / "walk.csv")
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "1.jpg").touch()
    with pytest.raises(InputError, match="holds the splits"):
        read_places(tmp_path)
    with pytest.raises(InputError, match="no subfolders"):
        read_places(tmp_path / "train")


@pytest.mark.parametrize(
    ("names", "starts"),
    [
        ("a/f1.jpg a/f2.jpg a/f3.jpg b/f1.jpg b/f2.jpg", [0, 3]),
        ("c1_01.jpg c1_02.jpg c1_03.jpg c2_01.jpg c2_02.jpg", [0, 3]),
        ("hall/1.jpg hall/2.jpg stairs/3.jpg stairs/4.jpg", [0]),
        ("3.jpg 2.jpg 2.jpg 1.jpg", [0]),
        ("fe9a.jpg b7c.jpg 3d.jpg 2e.jpg", [0]),
        ("a.mp4#000001 b.mp4#000002 1.jpg 2.jpg", [0, 1, 2]),
    ],
)
def test_cuts_are_found_by_name(names, starts):
    cuts = find_cuts(as_items((name, Path(name)) for name in names.split()))
    assert [row for row, cut in enumerate(cuts) if cut] == starts
