"""Detectors: from an image to candidate boxes."""
