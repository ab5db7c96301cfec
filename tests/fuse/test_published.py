from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from scenewise.context.base import Observation, Scenes
from scenewise.context.location import Location, fit_clusters, fit_fixed, fit_mdn, fit_stumps
from scenewise.dataset import Dataset, Labels, Sample
from scenewise.detections import Detections, best_scores
from scenewise.errors import InputError
from scenewise.fuse.contests import find_contests
from scenewise.fuse.evidence import HeldOut
from scenewise.fuse.joint import Objective
from scenewise.fuse.published import METHODS, Published, fit_published
from scenewise.fuse.stacking import Stacker
from scenewise.io.archive import read_archive, write_archive
from scenewise.learn.boosting import Stumps
from scenewise.learn.conditional import Blend, Conditional
from scenewise.learn.mdn import DensityNetwork
from scenewise.learn.mixture import Mixture
from scenewise.learn.regressions import Regressions
from scenewise.learn.stump_density import StumpDensity

CLASSES = ("car", "sign")


@dataclass
class Prior:
    def log_densities(self, gist, class_id, places): ...
    def evidence(self, seen): ...


@dataclass
class Presence:
    def log_probabilities(self, gist): ...
    def evidence(self, seen): ...


def boxes(heights):
    return np.column_stack([np.arange(len(heights)) * 12, heights * 100 - 5] * 2) + np.array([0, 0, 10, 10])


def draw(count, gamma, seed=0, crowding=0.2):
    """Six cars are proposed, at heights that spread by `crowding` around 0.5 + 0.1 * gist.

    The true one is drawn in proportion to score^gamma * N(height; 0.5 - 0.1 * gist, 0.15).
    """
    rng, images = np.random.default_rng(seed), []
    for index in range(count):
        gist, scores = rng.normal(size=1), np.exp(-rng.uniform(0, 4, 6))
        heights = rng.normal(0.5 + 0.1 * gist, crowding, 6)
        prior = norm.logpdf(heights, 0.5 - 0.1 * gist, 0.15)
        found = Detections(boxes(heights), scores, [0] * 6, CLASSES)
        labels = Labels(found.xyxy[[rng.choice(6, p=softmax(gamma * np.log(scores) + prior))]], [0])
        evidence = {"where": np.column_stack([prior - 1, np.ones(6)]), "what": np.full((6, 1), -0.5)}
        images.append(HeldOut(labels, Observation(100, 100, gist, found), evidence, index))
    return images


def scenes(images):
    samples = tuple(Sample("", None, 100, 100, image.labels) for image in images)
    return Scenes(Dataset(CLASSES, samples), np.array([image.seen.gist for image in images]), np.arange(len(images)))


@pytest.mark.parametrize("method", ["paper", "bayes"])
def test_scores_match_enumeration(method):
    rng = np.random.default_rng(0)
    fusion, _ = fit_published(method, draw(20, 1), {"where": Prior(), "what": Presence()})
    found = Detections(boxes(rng.random(9)), rng.random(9), rng.permutation(9) % 2, CLASSES)
    densities, scene = rng.uniform(0.1, 3, (9, 2)), np.log([0.2, 0.7])
    evidence = {"where": np.log(densities), "what": scene[found.class_ids, None]}
    fused = fusion.fuse(Observation(100, 100, np.zeros(1), found), evidence)
    for class_id, present in enumerate(fusion.stacker.probabilities(best_scores(found), scene)):
        own = found.class_ids == class_id
        local = found.scores[own]
        local = (local / local.sum()) ** 0.5 if method == "paper" else local / (1 - local)
        product = local * densities[own].prod(axis=1) / densities[own].prod(axis=1).sum()
        np.testing.assert_allclose(fused[own] / fused[own].sum(), product / product.sum())
        assert fused[own].max() == pytest.approx(present)


def test_the_likelihood_matches_enumeration():
    a, b, c, hard = boxes(np.full(4, 0.5))
    labels = Labels([a, hard, b], [0, 0, 1], difficult=[False, True, False])
    # Class 0 has two boxes on its object, two that are wrong, and one that takes no part. Class 1 has no right one.
    found = Detections([a, b, a + 1, hard, c, a, c], np.linspace(0.9, 0.3, 7), [0, 0, 0, 0, 0, 1, 1], CLASSES)
    contests = find_contests([HeldOut(labels, Observation(100, 100, np.zeros(1), found), {}, 0)] * 2)
    weights = np.array([1, 2, 3, 50, 4, 9, 9, 8, 5, 1, 50, 6, 9, 9])
    assert contests.log_likelihood(np.log(weights)[contests.rows])[0] == pytest.approx(np.log(4 / 10 * 9 / 20))
    assert contests.wins(np.log(weights)[contests.rows]) == 1


@pytest.mark.parametrize("gamma", [0.25, 2])
def test_gamma_is_recovered(gamma):
    images = draw(1500, gamma)
    assert fit_published("paper-gradient", images, {"where": Prior()})[0].gamma == pytest.approx(gamma, rel=0.15)
    assert gamma / 2 <= fit_published("paper-validated", images, {"where": Prior()})[0].gamma <= gamma * 2


def test_presence_learns_from_the_gist():
    rng, images = np.random.default_rng(0), draw(300, 1)
    for index, (image, chance) in enumerate(zip(images, rng.choice([0.1, 0.9], 300), strict=True)):
        labels = image.labels if rng.random() < chance else Labels([], [])
        images[index] = replace(
            image, labels=labels, evidence={**image.evidence, "what": np.full((6, 1), np.log(chance))}
        )
    fusion, _ = fit_published("paper", images, {"where": Prior(), "what": Presence()})
    best = np.array([fusion.fuse(image.seen, image.evidence).max() for image in images])
    assert np.abs(best - [np.exp(image.evidence["what"][0, 0]) for image in images]).mean() < 0.05


def test_joint_training_recovers_gamma_and_the_prior_that_the_product_needs():
    """The proposals lean against the prior, so true boxes show next to no trend: only the product can reveal it."""
    images = draw(600, 1.5, crowding=0.15)
    alone = fit_mdn(scenes(images))
    images = [replace(image, evidence={"where": alone.evidence(image.seen)}) for image in images]
    fusion, stored = fit_published("paper-joint", images, {"where": alone})
    unseen = draw(200, 1.5, seed=1, crowding=0.15)

    def divergence(prior):
        local = np.log([image.candidates.scores for image in unseen])
        truth = softmax(1.5 * local + [image.evidence["where"].sum(axis=1) for image in unseen], axis=1)
        found = softmax(fusion.gamma * local + [prior.evidence(image.seen).sum(axis=1) for image in unseen], axis=1)
        return np.sum(truth * np.log(truth / found), axis=1).mean()

    assert fusion.gamma == pytest.approx(1.5, rel=0.15)
    assert divergence(stored["where"]) < min(0.04, divergence(alone) / 3)


def test_the_joint_gradient_matches_finite_differences():
    images = draw(30, 1)
    objective = Objective(images, fit_mdn(scenes(images)), 0.7)
    gradient = objective.evaluate(objective.start)[1]
    for step in np.random.default_rng(0).normal(0, 1e-6, (5, len(gradient))):
        ahead, behind = (objective.evaluate(objective.start + sign * step)[0] for sign in (1, -1))
        assert (ahead - behind) / 2 == pytest.approx(gradient @ step, rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", ["one image", "no candidates", "no objects", "certain scores"])
def test_degenerate_images_give_probabilities(method, case):
    images = draw(1 if case == "one image" else 12, 1)
    prior = fit_mdn(scenes(images))
    if case == "no candidates":
        images = [image.with_candidates(image.candidates[:0]) for image in images]
    if case == "no objects":
        images = [replace(image, labels=Labels([], [])) for image in images]
    if case == "certain scores":
        images = [image.with_candidates(image.candidates.with_scores(np.arange(6) % 2)) for image in images]
    images = [replace(image, evidence={"where": prior.evidence(image.seen)}) for image in images]
    fusion, stored = fit_published(method, images, {"where": prior})
    for image in (images[0], *draw(1, 1, seed=1)):
        fused = fusion.fuse(image.seen, {"where": stored["where"].evidence(image.seen)})
        assert fused.shape == image.candidates.scores.shape and ((fused >= 0) & (fused <= 1)).all()


@pytest.mark.parametrize("make", [fit_mdn, fit_clusters, fit_stumps, fit_fixed])
def test_the_model_file_holds_the_fusion_and_its_prior(make, tmp_path):
    images = draw(12, 1)
    stored = fit_published("paper-gradient", images, {"where": make(scenes(images))})
    kinds = [
        Published,
        Stacker,
        Location,
        Conditional,
        Blend,
        Mixture,
        DensityNetwork,
        Regressions,
        StumpDensity,
        Stumps,
    ]
    names = {kind.__name__: kind for kind in kinds}
    write_archive(tmp_path / "model", stored, names)
    seen = images[0].seen
    before, after = (
        fusion.fuse(seen, {"where": experts["where"].evidence(seen)})
        for fusion, experts in (stored, read_archive(tmp_path / "model", names))
    )
    np.testing.assert_array_equal(before, after)


def test_unsuitable_requests_say_what_is_needed():
    images = draw(5, 1)
    for method, given, experts, message in [
        ("papers", images, {"where": Prior()}, "choose from paper, "),
        ("paper", [], {"where": Prior()}, "needs held-out images"),
        ("paper", images, {}, "one location prior.*given none"),
        ("paper", images, {"a": Prior(), "b": Prior()}, "one location prior.*given a, b"),
        ("paper", images, {"a": Prior(), "b": Presence(), "c": Presence()}, "at most one presence model"),
        ("bayes", images, {"a": Prior(), "objects": object()}, "no other expert"),
        ("paper-joint", images, {"where": fit_fixed(scenes(images))}, "needs priming-mdn and not where"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_published(method, given, experts)
