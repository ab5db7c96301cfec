"""The papers' two detectors: boosted stumps on the features of a window that slides over every scale."""
