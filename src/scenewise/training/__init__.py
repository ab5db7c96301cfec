"""From a labelled set to a model: checking the images, training the detector, and fitting context on held-out ones."""
