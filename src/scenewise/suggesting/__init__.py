"""Choosing the images that are most worth labelling next, and drafting their labels."""
