"""Knowing where an image was taken: scene categories, places, and tracking them over a walk."""
