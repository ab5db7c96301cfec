"""The papers' experiments: do local and global features together beat either alone?

python benchmarks/paper.py DATA_FOLDER [--figure FILE] [--cache FOLDER] [--only {voc,slides}]

DATA_FOLDER holds voc. Models learn from its train split and are scored on val. The slides' scenes are rendered.
"""

import argparse
from pathlib import Path

import paper_slides
import paper_voc
from matplotlib import rc_context
from PIL import Image

from scenewise.report.figures import figure_format, save_figure

COLOURS = 32  # a palette makes the PNG several times smaller


def main(data: Path, figure_path: Path | None, cache: Path | None, only: str | None) -> None:
    is_png = figure_path and figure_format(figure_path) == "png"
    if only != "slides":
        with rc_context({"font.size": 7, "axes.titlesize": 7.5}):
            figure = paper_voc.experiment(data, cache)
            if figure_path:
                save_figure(figure, figure_path)
        if is_png:
            Image.open(figure_path).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(
                figure_path, optimize=True
            )
    if only != "voc":
        paper_slides.experiment(cache)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--figure", type=Path, help="draw the paper's figures 9, 10 and 12")
    parser.add_argument("--cache", type=Path, help="keep models and detections here; empty it after any change")
    parser.add_argument("--only", choices=["voc", "slides"], help="run one of the two experiments")
    arguments = parser.parse_args()
    main(arguments.data, arguments.figure, arguments.cache, arguments.only)
