"""From pixels to features: the backbone, crops and gists."""
