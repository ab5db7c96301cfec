"""Exact inference in a hidden Markov model, on arrays of log probabilities.

`log_transition[i, j]` is log P(j | i), and can be -inf. `log_likelihood` is finite, and a constant added to a frame's
row changes nothing. A frame costs one product of a vector and the matrix, and no array is larger than the inputs.
"""

import numpy as np

from scenewise.arrays import Floats

_TRUSTED = 1e-280  # a smaller sum may have lost terms to underflow


def filter_forward(log_likelihood: Floats, log_transition: Floats, log_start: Floats) -> Floats:
    """Return log P(state at t | frames up to t), shape (frames, states). Only the past is used."""
    transition = np.exp(log_transition, dtype=np.float64)
    belief = np.empty(log_likelihood.shape)
    for t, evidence in enumerate(log_likelihood):
        expected = _spread(belief[t - 1], log_transition, transition) if t else log_start
        belief[t] = _normalised(expected + evidence)
    return belief


def filter_step(log_belief: Floats, log_likelihood: Floats, log_transition: Floats) -> Floats:
    """Return the next row of `filter_forward`, from the row before and the new frame's likelihoods (states,)."""
    expected = _spread(log_belief, log_transition, np.exp(log_transition, dtype=np.float64))
    return _normalised(expected + log_likelihood)


def smooth(log_likelihood: Floats, log_transition: Floats, log_start: Floats) -> Floats:
    """Return log P(state at t | all the frames), shape (frames, states)."""
    belief = filter_forward(log_likelihood, log_transition, log_start)
    log_backward = log_transition.T
    backward = np.exp(log_backward, dtype=np.float64)
    future: Floats = np.zeros(len(log_start))
    for t in range(len(belief) - 1, 0, -1):
        future = _spread(_normalised(future + log_likelihood[t]), log_backward, backward)
        belief[t - 1] = _normalised(belief[t - 1] + future)
    return belief


def _spread(log_vector: Floats, log_matrix: Floats, matrix: Floats) -> Floats:
    """Return log(exp(log_vector) @ matrix), for a normalised vector."""
    sums = np.exp(log_vector) @ matrix
    logs: Floats = np.log(np.maximum(sums, _TRUSTED))
    # A state that is all but ruled out must keep its true odds, or later evidence could not bring it back.
    if (faint := sums < _TRUSTED).any():
        logs[faint] = np.logaddexp.reduce(log_vector[:, None] + log_matrix[:, faint], axis=0)
    return logs


def _normalised(logs: Floats) -> Floats:
    shifted: Floats = logs - logs.max()  # SciPy's log_softmax takes many times longer on one short row
    return shifted - float(np.log(np.exp(shifted).sum()))
