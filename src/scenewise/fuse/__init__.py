"""Fusion: from a score and evidence to one calibrated probability."""
