"""`scenewise features`."""

from pathlib import Path

from scenewise.cli.terminal import tell
from scenewise.detect.boosted.detector import BoostedDetector
from scenewise.errors import InputError
from scenewise.io.output import check_outputs
from scenewise.model import load_for_boxes
from scenewise.report.features import features_figure
from scenewise.report.figures import figure_format, save_figure


def run(model_path: Path, output: str) -> int:
    figure_format(output)
    check_outputs([output], [model_path])
    detector = load_for_boxes(model_path).detector
    if not isinstance(detector, BoostedDetector):
        raise InputError(f"{model_path} has no boosted features to draw; train with --detector fragments or moments")
    save_figure(features_figure(detector), output)
    tell([f"Wrote {output}."])
    return 0
