import json
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import scenewise as sw
from scenewise.cli.evaluate import run
from scenewise.metrics.curves import precision_recall, roc
from scenewise.report.curves import draw_precision_recall, draw_roc, evaluation_figure
from scenewise.report.figures import save_figure


def scored(names: list[str], protocol: str):
    boxes, class_ids = [[0, 0, 10, 10]] * len(names), np.arange(len(names))
    labels = [sw.Labels(boxes, class_ids), sw.Labels([], [])]
    dataset = sw.Dataset(tuple(names), tuple(sw.Sample(f"{i}.png", None, 20, 20, labels[i]) for i in range(2)))
    found = [sw.Detections(boxes, [score] * len(names), class_ids, dataset.classes) for score in (0.9, 0.1)]
    return sw.evaluate(dataset, found, protocol=protocol)


def drawn(axes) -> list[list[list[float]]]:
    return [line.get_xydata().round(3).tolist() for line in axes.lines]


@pytest.fixture
def files(tmp_path):
    """A set of two images, and the file of its one perfect prediction."""
    coco = {
        "images": [{"id": i, "file_name": f"{i}.png", "width": 20, "height": 20} for i in (1, 2)],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "score": 0.05}],
    }
    for name in ("labels.json", "found.json"):
        (tmp_path / name).write_text(json.dumps(coco))
    return sw.read_dataset(tmp_path / "labels.json"), tmp_path / "found.json"


def test_named_curves_are_drawn_where_their_points_lie():
    curves = {"tied": precision_recall([3, 2, 2], [True, False, True], 2), "short": precision_recall([1], [True], 4)}
    plain, equal_error, rates = Figure().subplots(3)
    draw_precision_recall(plain, curves | {"empty": precision_recall([], [], 2)})
    assert drawn(plain) == [[[0.5, 1], [0.75, 0.75], [1, 0.667]], [[0.25, 1]], []]
    assert [text.get_text() for text in plain.get_legend().get_texts()] == ["tied", "short", "empty"]

    draw_precision_recall(equal_error, curves, equal_error=True)
    assert drawn(equal_error)[0] == [[0, 0.5], [0.25, 0.75], [0.333, 1]]
    marks = [line.get_xydata().tolist() for line in equal_error.lines if line.get_marker() == "o"]
    assert marks == [[[0.25, 0.75]], [[0.75, 0.25]]]

    draw_roc(rates, {"one": roc([2, 1], [True, False])})
    assert drawn(rates)[0] == [[0, 0], [0, 1], [1, 1]]


@pytest.mark.filterwarnings("error")
def test_class_names_stay_plain_text(tmp_path):
    names = ["$5 and $10", r"$\nonsense{$", "_background", "<a & b>", "猫", "two\nlines\0"]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_figure(evaluation_figure(scored(names, "voc")), tmp_path / "curves.svg")
    texts = set(ElementTree.parse(tmp_path / "curves.svg").getroot().itertext())
    assert {f"{name} (AP50 100.0)" for name in [*names[:-1], "two lines "]} <= texts


@pytest.mark.parametrize(("count", "protocol", "kinds"), [(80, "coco", 1), (20, "paper", 2)])
def test_many_classes_each_get_a_colour_and_a_legend_that_covers_nothing(count, protocol, kinds):
    figure = evaluation_figure(scored([f"{'long name ' * (i % 9)}{i}" for i in range(count)], protocol))
    figure.draw_without_rendering()
    legends = [axes.get_legend() for axes in figure.axes]
    assert sum(len({line.get_color() for line in legend.get_lines()}) for legend in legends) == count * kinds
    extents = [part.get_window_extent() for part in (*legends, *figure.axes)]
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    assert all(figure.bbox.contains(*corner) for extent in extents for corner in extent.corners())


@pytest.mark.parametrize(
    ("protocol", "name", "start"),
    [("coco", "a.png", b"\x89PNG"), ("uiuc", "a.SVG", b"<?xml"), ("paper", "new/a.pdf", b"%PDF")],
)
def test_eval_draws_in_the_format_of_the_extension(files, tmp_path, capsys, protocol, name, start):
    assert run(*files, protocol=protocol, as_json=True, curves=tmp_path / name) == 0
    assert (tmp_path / name).read_bytes().startswith(start)
    assert json.loads(capsys.readouterr().out)["ap"] == 1


def test_eval_refuses_an_input_or_an_unknown_format_before_it_scores(files, tmp_path):
    dataset, found = files
    found.write_text("not predictions")
    for source in (found, *dataset.sources):
        link = tmp_path / f"{source.stem}.png"
        link.symlink_to(source)
        with pytest.raises(sw.InputError, match="one of the inputs"):
            run(dataset, found, curves=link)
    with pytest.raises(sw.InputError, match="must end in"):
        run(dataset, found, curves=tmp_path / "curves.gif")


def test_a_failed_drawing_leaves_the_earlier_file(tmp_path):
    figure = Figure()
    figure.text(0, 0, r"$\nonsense$")
    (tmp_path / "a.svg").write_text("earlier")
    with pytest.raises(ValueError, match="nonsense"):
        save_figure(figure, tmp_path / "a.svg")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_matplotlib_loads_only_for_curves_and_pyplot_never(files, tmp_path):
    script = """
import sys
from pathlib import Path
from scenewise import read_dataset
from scenewise.cli.evaluate import run

arguments = read_dataset("labels.json"), Path("found.json")
run(*arguments)
assert "matplotlib" not in sys.modules
run(*arguments, curves=Path("curves.png"))
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=120)
