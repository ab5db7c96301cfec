"""Rendered scenes in which only context tells what a shape is, so that a first run needs no data."""
