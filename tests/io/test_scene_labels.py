import numpy as np
import pytest

from scenewise.dataset import Dataset, Labels, Sample
from scenewise.demo.scenes import render_scene, write_scenes
from scenewise.errors import InputError
from scenewise.io.datasets import read_dataset
from scenewise.io.scene_labels import read_labelled_files, with_scenes

DATASET = Dataset(("car",), tuple(Sample(name, None, 9, 9, Labels([], [])) for name in ("a.jpg", "b/c.jpg", "d.jpg")))


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "scenes.csv").write_text(text, encoding="utf-8")
        return tmp_path / "scenes.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "file,scene\na.jpg,street\nb/c.jpg,007\n",
        "a.jpg,street\nb/c.jpg,007\n",
        "\ufeffMy scenes;;\r\n\r\nKind;File name;\r\n street ;A.JPG;\r\n007;C:\\photos\\b\\c.jpg;\r\n",
        ",file,place,Scene\n0,a,x,street\n1,c.jpg,y,007\n2,d.jpg,z,\n",
        "file\tplace\na.jpg\tstreet\nfile\tplace\na.jpg\tStreet\nb/c.jpg\t007\n",
    ],
)
def test_every_spelling_gives_the_same_scenes(table, text):
    dataset = with_scenes(DATASET, path := table(text))
    assert [sample.scene for sample in dataset.samples] == ["street", "007", None]
    assert dataset.notes == (f"images that {path} gives no scene: 1 (d.jpg)",) and path in dataset.files()


def test_rows_without_an_image_are_named(table):
    assert "left out: 1 (e.jpg)" in with_scenes(DATASET, table("file,scene\na.jpg,x\ne.jpg,y")).notes[-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("file,scene\na.jpg,\n", "no row has a label"),
        ("name,scene\na.jpg,x", "no column file; the columns are name, scene"),
        ("file\na.jpg", "it has none"),
        ("file,place,kind\na.jpg,x,y", "it has place, kind"),
        ("file,scene,scene\na.jpg,x,y", "it has scene, scene"),
        ("file,scene\na.jpg,x\n./a.jpg,y", "line 3: a.jpg is 'y' here, but 'x' on line 2"),
        ("file,scene\n,x", "line 2: the file is missing"),
        ("file,scene\na.jpg,living,room", "line 2: 3 values for 2 columns"),
        ("file,scene\nx/a.jpg,x\ny/a.jpg,y", "can be any of"),
        ("file,scene\nz.jpg,x", "none of its files"),
    ],
)
def test_faults_are_named(table, text, message):
    with pytest.raises(InputError, match=f"scenes.csv.*{message}"):
        with_scenes(DATASET, table(text))


def test_a_walk_keeps_its_order_and_its_repeats(table):
    path = table("file,place,category\n2.jpg,hall,in\n1.jpg,yard,out\n2.jpg,hall,in\n")
    assert read_labelled_files(path, "Category") == [(2, "2.jpg", "in"), (3, "1.jpg", "out"), (4, "2.jpg", "in")]
    with pytest.raises(InputError, match="one column room; besides the files it has place, category"):
        read_labelled_files(path, "room")


def test_the_rendered_scenes_come_with_their_names(tmp_path):
    write_scenes(tmp_path, train=4, val=3, seed=1)
    for split, rng in zip(("train", "val"), np.random.default_rng(1).spawn(2), strict=True):
        dataset = with_scenes(read_dataset(tmp_path, split), tmp_path / f"{split}-scenes.csv")
        assert [sample.scene for sample in dataset.samples] == [render_scene(rng).name for _ in dataset.samples]
        assert dataset.notes == ()
    assert "a file elsewhere" in with_scenes(read_dataset(tmp_path, "val"), tmp_path / "train-scenes.csv").notes[-1]
