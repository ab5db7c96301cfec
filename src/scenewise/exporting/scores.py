"""From the detector's scores to probabilities: the twins of `fuse.context`, `fuse.product` and `fuse.calibration`."""

import numpy as np

from scenewise.context.familiarity import Familiarity
from scenewise.exporting.boxes import Found
from scenewise.exporting.experts import EVIDENCE, Seen
from scenewise.exporting.tracing import Value
from scenewise.fuse.calibration import Calibration
from scenewise.fuse.context import Context
from scenewise.fuse.product import CONFIDENT, CONFIDENT_DROP, WEAK, WEAK_DROP, Product
from scenewise.learn.linear import log_odds

_SUREST = float(log_odds(np.ones(1))[0])


def alone(calibration: Calibration, found: Found) -> Value:
    """Return each box's probability with no context, and its threshold, shape (boxes, 2)."""
    return _calibrated(calibration, _log_odds(found.scores), found.class_ids)


def in_context(context: Context, product: Product, seen: Seen, otherwise: Value) -> Value:
    """Return the same with context, or `otherwise` on an unfamiliar scene."""
    applies = seen.candidates.length() > 0
    if context.gist and context.familiarity:
        applies = applies & _knows(context.familiarity, seen.gist)

    def fused() -> Value:
        evidence = {name: EVIDENCE[type(expert)](expert, seen) for name, expert in context.experts.items()}
        logits = _fuse(product, _log_odds(seen.candidates.scores), evidence)
        return _calibrated(context.calibration, logits, seen.candidates.class_ids)

    return seen.size.op.branch(applies, fused, otherwise)


def _knows(familiarity: Familiarity, gist: Value) -> Value:
    return (familiarity.directions @ (gist / (gist.square().sum(0).sqrt() + 1e-12))).max(0) >= familiarity.least


def _fuse(product: Product, logits: Value, evidence: dict[str, Value]) -> Value:
    """Return log odds on the detector's own scale. In single precision, high scores themselves would tie."""
    slope, offset = product.alone
    plain, fused = slope * logits + offset, product.gamma * logits + product.bias
    for name, weights in product.exponents.items():
        fused = fused + evidence[name] @ weights
    drop = WEAK_DROP + (CONFIDENT_DROP - WEAK_DROP) * ((plain - WEAK) / (CONFIDENT - WEAK)).clip(0, 1)
    return ((fused.at_least(plain - drop) - offset) / slope).clip(-_SUREST, _SUREST)


def _calibrated(calibration: Calibration, logits: Value, class_ids: Value) -> Value:
    op, (low, high) = logits.op, calibration.slopes
    tails = logits.log_expit() * low - (-logits).log_expit() * high
    probabilities = (tails + op.constant(calibration.offsets)[class_ids]).expit()
    return op.stack([probabilities, op.constant(calibration.thresholds)[class_ids]])


def _log_odds(scores: Value) -> Value:
    return (scores.log() - (1 - scores).log()).clip(-_SUREST, _SUREST)
