"""Exact inference, as pure functions on arrays of log probabilities."""
