import pytest

from scenewise.errors import InputError
from scenewise.io.inputs import find_inputs


def names(*args, **options):
    return [name for name, _ in find_inputs(*args, **options).files]


def test_names_are_relative_and_unique(make):
    root = make({"a/10.jpg": (4, 4), "a/sub/2.jpg": b"damaged", "b/10.jpg": (4, 4)})
    (root / "download").write_bytes((root / "b/10.jpg").read_bytes())
    assert names([root / "a", root / "a/10.jpg", root / "download"]) == ["10.jpg", "sub/2.jpg", "download"]
    assert names([root / "b", root / "a"]) == ["b/10.jpg", "a/10.jpg", "a/sub/2.jpg"]


def test_a_data_set_gives_its_split_and_names_what_is_missing(make):
    table = "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,1,3,3\nb.jpg,cat,1,1,3,3"
    root = make({"val.csv": table, "train.csv": table, "images/a.jpg": (4, 4), "images/c.jpg": (4, 4)})
    for found in (find_inputs([root], split="val"), find_inputs([root / "val.csv"])):
        assert found.files == (("a.jpg", root / "images/a.jpg"),)
        assert found.sources == (root / "val.csv",)
        assert "b.jpg" in found.skipped[0]


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "no images"), ("gone.jpg", "no such file"), ("a.mp4", "not a video")]
)
def test_no_images_is_an_error(make, name, cause):
    with pytest.raises(InputError, match=cause):
        find_inputs([make({"a.mp4": b""}) / name])
