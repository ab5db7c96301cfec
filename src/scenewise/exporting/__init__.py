"""A model as one ONNX graph. Each piece here is the twin of one that `detect` runs, and shares its constants."""
