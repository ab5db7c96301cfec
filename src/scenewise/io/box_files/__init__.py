"""Files of detections, one module for each format. `io.predictions` has their tables."""
