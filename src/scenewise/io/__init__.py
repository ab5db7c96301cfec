"""Files in and out: images, label formats, predictions and the model archive."""
