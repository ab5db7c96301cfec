"""What training found out, kept with the model."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class HeldOutScores:
    """COCO AP and AP50 on `images` that the detector had not seen, as fractions.

    The figures with context are cross-validated: no image helped to choose or weigh the experts that scored it.
    `gain_interval` is a 90% interval for the difference in AP. `gains` has what each expert adds to AP on its own.
    """

    images: int
    ap: float
    ap50: float
    context_ap: float
    context_ap50: float
    gain_interval: tuple[float, float]
    gains: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """The held-out scores, if any images could be held out; the `verdict` on context; and what a user should know."""

    held_out: HeldOutScores | None
    verdict: str
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
