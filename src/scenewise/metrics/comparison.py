"""Whether one set of detections is better than another on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from scenewise.arrays import Floats, Ints
from scenewise.dataset import Dataset
from scenewise.detections import Detections
from scenewise.metrics.evaluation import Evaluation, evaluate, unboxed_classes
from scenewise.metrics.matching import Matches, Protocol, match
from scenewise.metrics.resampling import FEWEST_GROUPS, independent_groups, interval, over_classes, resampled_ap

Verdict: TypeAlias = Literal["better", "worse", "same", "unclear"]

_NOTHING = 1e-12


@dataclass(frozen=True, eq=False)
class Scored:
    """Detections on a set whose samples are in `scoring_order`. Each result is worked out when first asked for."""

    dataset: Dataset
    found: Sequence[Detections]
    protocol: Protocol

    @cached_property
    def figures(self) -> Evaluation:
        return evaluate(self.dataset, self.found, self.protocol)

    @cached_property
    def matches(self) -> Matches:
        """The matches that the protocol's AP rests on."""
        truths, protocol = [sample.labels for sample in self.dataset.samples], self.protocol
        return match(truths, self.found, "voc" if protocol == "paper" else protocol, unboxed_classes(self.dataset))

    @cached_property
    def groups(self) -> Ints:
        return independent_groups(self.dataset.samples)

    @cached_property
    def resampled(self) -> Floats:
        return resampled_ap(self.matches, self.protocol, self.groups)

    @property
    def has_intervals(self) -> bool:
        """Whether enough independent images hold objects for a bootstrap to mean something."""
        return len(set(self.groups[self.matches.truth_image_ids].tolist())) >= FEWEST_GROUPS


@dataclass(frozen=True)
class Comparison:
    """The figures `before`, the `gain` in AP over them, and its paired 90% `interval`, or None with too few images."""

    before: Evaluation
    gain: float
    interval: tuple[float, float] | None
    verdict: Verdict

    def sentence(self, other: str) -> str:
        """Return the verdict in words, where `other` names what came before."""
        if self.verdict == "same":
            return f"The same as {other}: AP does not change."
        change = f"AP goes from {100 * self.before.ap:.1f} to {100 * (self.before.ap + self.gain):.1f}"
        if self.interval is None:
            return (
                f"Too few images to tell it from {other}: {change}, and a verdict takes {FEWEST_GROUPS} with objects."
            )
        digits = 1 if min(map(abs, self.interval)) >= 0.0005 else 2
        gain, low, high = (f"{100 * value:+z.{digits}f}" for value in (self.gain, *self.interval))
        opening = "No clear difference from" if self.verdict == "unclear" else f"{self.verdict.title()} than"
        return f"{opening} {other}: {change} ({gain}; 90% interval {low} to {high})."


def compare(before: Scored, after: Scored) -> Comparison:
    """Call `after` better or worse only if the whole interval of the gain lies on one side of 0."""
    gains = over_classes(after.resampled) - over_classes(before.resampled)
    ends = interval(gains) if after.has_intervals else None
    verdict: Verdict = "unclear"
    if abs(gains).max() < _NOTHING:
        verdict = "same"
    elif ends and (ends[0] > _NOTHING or ends[1] < -_NOTHING):
        verdict = "better" if ends[0] > 0 else "worse"
    return Comparison(before.figures, float(gains[0]), ends, verdict)
