import numpy as np

from scenewise.places.belief import Belief
from scenewise.report.figures import save_figure
from scenewise.report.timeline import timeline_figure


def test_the_belief_and_the_truth_lie_in_their_rows(tmp_path):
    beliefs = [Belief("a", np.array([0.75, 0.25]), unknown) for unknown in (0, 0, 0.2, 1)]
    figure = timeline_figure(beliefs, ["a", r"$\nonsense$"], [], {"label": ["a", "a", "", "new"]})
    axes = figure.axes[0]
    np.testing.assert_allclose(axes.images[0].get_array()[:, 2], [0.6, 0.2, 0.2])
    np.testing.assert_array_equal(axes.collections[0].get_segments(), [[[0.5, 0], [2.5, 0]], [[3.5, 2], [4.5, 2]]])
    save_figure(figure, tmp_path / "timeline.svg")
