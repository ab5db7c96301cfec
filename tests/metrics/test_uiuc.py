import json
from fractions import Fraction

import numpy as np
import pytest

import scenewise as sw
from scenewise.boxes import areas, intersections
from scenewise.cli.evaluate import run
from scenewise.metrics.matching import have_one_size, match


def car(x: float, y: float, width: float = 100) -> list[float]:
    """The box with this centre."""
    return [x - width / 2, y - width / 5, x + width / 2, y + width / 5]


def cars(*xyxy: list[float]) -> sw.Detections:
    """The boxes, best first."""
    return sw.Detections(xyxy, np.linspace(1, 0.1, len(xyxy)), [0] * len(xyxy), ("car",))


def street(*xyxy: list[float]) -> sw.Dataset:
    return sw.Dataset(("car",), (sw.Sample("a.png", None, 900, 200, sw.Labels(xyxy, [0] * len(xyxy))),))


def distance(box: np.ndarray, truth: np.ndarray) -> Fraction:
    """The left side of the published inequality, in exact arithmetic."""
    (x0, y0, x1, y1), (u0, v0, u1, v1) = map(Fraction, box), map(Fraction, truth)
    w, h = u1 - u0, v1 - v0
    if not w or not h:
        return Fraction(2)
    dx, dy, dw = (x0 + x1) / 2 - (u0 + u1) / 2, (y0 + y1) / 2 - (v0 + v1) / 2, x1 - x0 - w
    return (dy / (h / 4)) ** 2 + (dx / (w / 4)) ** 2 + (dw / (w / 4)) ** 2


def slow_verdicts(truth: sw.Labels, found: sw.Detections) -> list[str]:
    inside = intersections(found.xyxy, truth.xyxy) / np.maximum(areas(found.xyxy), 1e-12)[:, None]
    verdicts, taken = ["alarm"] * len(found), set()
    for box in np.argsort(-found.scores, kind="stable"):
        alike = np.flatnonzero(truth.class_ids == found.class_ids[box])[::-1]
        distances = {j: distance(found.xyxy[box], truth.xyxy[j]) for j in alike if not truth.crowd[j]}
        near = [j for j in distances if distances[j] <= 1 and j not in taken]
        if wanted := [j for j in near if not truth.difficult[j]]:
            taken.add(min(wanted, key=distances.get))
            verdicts[box] = "hit"
        elif near or any(truth.crowd[j] and inside[box, j] >= 0.5 for j in alike):
            verdicts[box] = "ignored"
    return verdicts


@pytest.mark.parametrize("seed", range(4))
def test_ellipse_rule_equals_its_slow_twin(random_case, seed):
    dataset, detections = random_case(seed)
    truths = [sample.labels for sample in dataset.samples]
    expected = np.array([verdict for pair in zip(truths, detections, strict=True) for verdict in slow_verdicts(*pair)])
    assert set(expected) == {"hit", "ignored", "alarm"}
    matches = match(truths, detections, "uiuc")
    np.testing.assert_array_equal(matches.hit[:, 0], expected == "hit")
    np.testing.assert_array_equal(matches.ignored[:, 0], expected == "ignored")


@pytest.mark.parametrize(("dx", "dy"), [(25, 0), (0, -10), (20, 6), (-15, 8), (7, 9.6), (24, 2.8)])
def test_the_ellipse_includes_its_edge(dx, dy):
    for stretch, recall in ((1, 1), (1.001, 0)):
        found = cars(car(10 + dx * stretch, 70 + dy * stretch))
        assert sw.evaluate(street(car(10, 70)), [found], protocol="uiuc").recall_at_eer == recall


def test_widths_count_only_when_the_true_sizes_differ():
    found = [cars(car(100, 50, width=126), car(400, 50))]
    single = sw.evaluate(street(car(100, 50), car(400.1, 50.3)), found, protocol="uiuc")
    multi = sw.evaluate(street(car(100, 50), car(400, 50, width=101)), found, protocol="uiuc")
    assert (single.rule, single.recall_at_eer, multi.rule, multi.recall_at_eer) == (
        "single-scale",
        1,
        "multi-scale",
        0.5,
    )
    assert have_one_size([sw.Labels([car(0, 0), car(0, 0, 300)], [0, 0], crowd=[False, True])])


def test_repeats_are_false_and_only_ap_follows_the_ellipse():
    dataset = street(car(100, 50), car(400, 50), car(700, 50))
    # The last box has IoU 0.59, but is outside the ellipse.
    found = [cars(car(100, 50), car(101, 50), car(400, 50), car(726, 50))]
    result, voc = (sw.evaluate(dataset, found, protocol=protocol) for protocol in ("uiuc", "voc"))
    assert (result.recall_at_eer, result.ap) == pytest.approx((2 / 3, (1 + 2 / 3) / 3))
    assert (result.ap50, result.ap75) == (voc.ap50, voc.ap75) and result.ap50 > result.ap
    assert not result.notes


def test_no_detections_score_zero_with_a_note():
    result = sw.evaluate(street(car(100, 50)), [cars()], protocol="uiuc")
    assert result.recall_at_eer == result.ap == 0
    assert "fewer detections than objects" in result.notes[0]


def test_overall_figure_is_the_mean_of_the_labelled_classes(random_case):
    written = json.loads(json.dumps(sw.evaluate(*random_case(0), protocol="uiuc").as_dict(), allow_nan=False))
    *labelled, unlabelled = (row["recall_at_eer"] for row in written["per_class"].values())
    assert unlabelled is None and len(set(labelled)) == 3
    assert written["recall_at_eer"] == pytest.approx(np.mean(labelled))


@pytest.mark.parametrize(("name", "count", "recall"), [("single", 200, "100.0"), ("multi", 139, "0.0")])
def test_published_sets_get_their_own_rule(shared_data, tmp_path, capsys, name, count, recall):
    labels = shared_data / "uiuc-cars" / f"test_{name}.json"
    written = json.loads(labels.read_text(encoding="utf-8"))
    assert any(entry["bbox"][0] < 0 for entry in written["annotations"])
    for entry in written["annotations"]:
        x, y, w, h = entry["bbox"]
        entry.update(bbox=[x - 0.15 * w, y, 1.3 * w, h], score=0.05)
    (tmp_path / "wide.json").write_text(json.dumps(written))
    assert run(sw.read_dataset(labels), tmp_path / "wide.json", protocol="uiuc") == 0
    heading, titles, *_, overall = capsys.readouterr().out.splitlines()
    assert f"{name}-scale rule" in heading and titles.endswith("recall at EER")
    assert (overall.split()[1], overall.split()[-1]) == (str(count), recall)
