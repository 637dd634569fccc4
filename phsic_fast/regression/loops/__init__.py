"""The hot loops of the regressions."""
