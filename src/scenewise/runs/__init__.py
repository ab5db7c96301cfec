"""Long runs: work on many images that survives bad files, goes on after a stop, and can use a cluster."""
