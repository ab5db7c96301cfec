"""Partly labelled sets, and sets of many classes."""

import colorsys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import scenewise as sw
from scenewise.boxes import iou
from scenewise.detect.base import Job
from scenewise.detect.deep import plan
from scenewise.detect.deep.cache import Example
from scenewise.detect.deep.dense import CELL_WIDTH, Balance, Readout, assign, dense_loss
from scenewise.detect.deep.refiner import Refiner, RefinerLessons
from scenewise.detect.deep.trainer import teach_deep
from scenewise.detect.student.completion import Completer
from scenewise.detect.student.unlabelled import taught_examples
from scenewise.features.backbone import fetch_backbone
from scenewise.progress import silent
from scenewise.training.preparation import prepare


def halved(dataset, positions):
    samples = list(dataset.samples)
    for i in positions:
        samples[i] = replace(samples[i], labels=samples[i].labels[np.array([i % 2])], partial=True)
    return replace(dataset, samples=tuple(samples))


def test_only_a_plausible_cell_of_an_unboxed_class_outside_every_box_is_spared():
    readout, targets = Readout(2), assign(sw.Labels([[0, 0, 3, 3]], [0]), 6, 6)
    readout.weight.data, readout.bias.data[:2] = torch.eye(6, CELL_WIDTH), 0
    features = torch.zeros(144, CELL_WIDTH)
    features[[0, 143], :2], features[140, :2] = 1.0, -3.8
    features.requires_grad_()
    dense_loss(readout, features, [targets], Balance.of(np.ones(2, int)), np.array([[True, False]])).backward()
    lowered = features.grad[[0, 140, 143], :2] > 0
    assert lowered.tolist() == [[True, True], [True, True], [False, True]]


@pytest.mark.parametrize(("unboxed", "logit", "spared"), [(True, 0, True), (True, -3, False), (False, 0, False)])
def test_the_refiner_spares_only_plausible_boxes_away_from_the_labels_of_a_marked_image(unboxed, logit, spared):
    tokens, pixels, ranks = np.zeros((9, 9, 4), np.int8), np.zeros((126, 126, 3), np.uint8), np.zeros((9, 9))
    example = Example(0, tokens, sw.Labels([[3, 3, 5, 5]], [0]), pixels, ranks, np.array([unboxed]))
    lessons = RefinerLessons([example], np.ones(1), plan.Plan(None, 1, 1, 1, 1, (), False), np.zeros(4, bool))
    refiner, logits = Refiner(np.ones(4, np.float32), 1), torch.full((40, 1), float(logit), requires_grad=True)
    refiner.out_classes.register_forward_hook(lambda *_: logits)
    lessons.loss(refiner, np.ones(1), np.random.default_rng(0)).backward()
    assert logits.grad[:32].all() and logits.grad[32:].all() != spared


def test_sure_boxes_become_labels_and_doubtful_ones_are_ignored():
    class Finder:
        def in_window(self, tokens, pixels):
            lefts, scores = np.array([0, 10, 10, 20, 30, 40, 50, 60]), [0.9, 0.8, 0.7, 0.1, 0.01, 0.9, 0.12, 0.1]
            xyxy = lefts[:, None] * [1, 0, 1, 0] + [0, 0, 5, 5]
            return sw.Detections(xyxy, scores, [0, 0, 1, 0, 0, 2, 1, 1], ("a", "b", "c"))

    known, nothing = sw.Labels([[0, 0, 5, 5]], [0]), np.zeros(0)
    example = Example(0, nothing, known, nothing, nothing, np.array([True, True, False]))
    labels = Completer(Finder(), 0.6).complete(example, tags=(1,)).labels
    found = dict(zip(labels.xyxy[:, 0].tolist(), labels.difficult.tolist(), strict=True))
    assert len(labels) == 5 and found == {0: False, 10: False, 20: True, 50: False, 60: True}


def test_only_complete_images_are_held_out(squares):
    ready = prepare(halved(sw.read_dataset(squares.train), range(100)), 0, silent)
    held = [ready.dataset.samples[i] for fold in ready.folds for i in fold]
    assert len(held) >= 30 and all(sample.is_complete for sample in held)


def test_the_boxes_that_marked_images_lack_are_found_and_filled_in_for_a_student(squares, tiny_backbone):
    whole = sw.read_dataset(squares.val)
    job = Job(halved(whole, range(len(whole))), [], False, "quick", 0, tiny_backbone, silent)
    brief = replace(plan.make_plan(job), views=3, head_steps=120, refiner_steps=60)
    (teacher,), cache = teach_deep(job, brief, fetch_backbone(tiny_backbone, brief.sampling), all_pixels=True)
    filled, _ = taught_examples(job, teacher, cache.examples)
    right = 0
    for position, sample in enumerate(whole.samples):
        plain = next(example.labels for example in filled if example.image == position)
        xyxy = brief.sampling.levels(sample.width, sample.height)[0][0].to_image(plain.xyxy[~plain.ignored])
        right += len(xyxy) == 2 and iou(sample.labels.xyxy, xyxy).max(axis=1).min() > 0.7
    assert right >= 10


def test_other_detectors_leave_partly_labelled_images_out_and_say_so(squares):
    whole = sw.read_dataset(squares.val)
    boxes = [sw.Detections(s.labels.xyxy, [0.9, 0.4], s.labels.class_ids, whole.classes) for s in whole.samples]
    summary = sw.train(halved(whole, range(4)), detections=boxes, gist="none").summary
    assert summary.held_out.images == 8 and any("left out since" in note for note in summary.notes)
    with pytest.raises(sw.InputError, match="only the deep detector"):
        sw.train(halved(whole, range(len(whole))), detector="moments")


def hues(folder, count, seed):
    """Four squares to an image, of 48 classes that differ only in colour."""
    rng, samples = np.random.default_rng(seed), []
    folder.mkdir()
    for number, class_ids in enumerate(rng.permutation(np.arange(4 * count) % 48).reshape(count, 4)):
        coarse = Image.fromarray(rng.integers(90, 170, (6, 6), dtype=np.uint8))
        image, corners = coarse.resize((96, 96)).convert("RGB"), 48 * np.indices((2, 2)).reshape(2, 4).T
        corners += rng.integers(2, 16, (4, 2))
        xyxy = np.hstack([corners, corners + rng.integers(24, 32, (4, 1))])
        for box, kind in zip(xyxy.tolist(), class_ids, strict=True):
            image.paste(tuple(round(255 * c) for c in colorsys.hsv_to_rgb(kind / 48, 1, 1 - kind % 2 / 2)), box)
        image.save(path := folder / f"{number}.png")
        samples.append(sw.Sample(path.name, path, 96, 96, sw.Labels(xyxy, class_ids)))
    return sw.Dataset(tuple(map(str, range(48))), tuple(samples))


def test_many_classes_are_told_apart(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setitem(plan._BUDGETS, "quick", replace(plan._BUDGETS["quick"], viewing=8, learning=24))
    sw.train(hues(tmp_path / "a", 100, 0), effort="quick", backbone=tiny_backbone).save(tmp_path / "model")
    model = sw.load(tmp_path / "model")
    assert model.detector.namer and sw.evaluate(hues(tmp_path / "b", 12, 1), model).ap50 > 0.85
    assert len(model.detect(np.full((50, 50), 128, np.uint8))) == 0
    with pytest.raises(ValueError, match="other classes"):
        replace(model.detector, classes=model.classes[1:])
