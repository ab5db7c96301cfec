"""A small convolutional detector that learns from a deep one, and runs many times as fast."""
