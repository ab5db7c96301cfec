from pathlib import Path

import pytest

from scenewise.errors import InputError
from scenewise.io.beliefs import write_beliefs
from scenewise.io.clips import as_items
from scenewise.io.places import find_cuts, folder_labels, merged_folders, read_places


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


def test_only_the_training_label_may_not_be_empty(tmp_path):
    (table := tmp_path / "walk.csv").write_text("file,place,category\n1.jpg,x,\n2.jpg,y,")
    places = read_places(table)
    assert (places.truth, places.notes) == ({"label": ("x", "y")}, ("the column category is empty, so it is not used",))
    with pytest.raises(InputError, match="no row has a label in the column category"):
        read_places(table, "category")


def test_written_labels_are_read_back(tmp_path):
    labels = ("-2", "=a,b", "@home", "'s-Hertogenbosch", "'")
    items = as_items((f"{number}.jpg", Path(f"{number}.jpg")) for number in range(len(labels)))
    write_beliefs(tmp_path / "out.csv", items, {"label": labels})
    assert read_places(tmp_path / "out.csv").truth["label"] == labels


def test_folders_that_differ_in_case_are_one_with_a_note():
    items = as_items((name, Path(name)) for name in ("Hall/1.jpg", "hall/1.jpg", "hall/2.jpg", "yard/1.jpg"))
    assert folder_labels(items) == ("Hall", "Hall", "Hall", "yard")
    assert merged_folders(items)[0].endswith("1 (hall as Hall)")
    assert merged_folders(items[1:]) == ()
