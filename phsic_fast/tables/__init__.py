"""A table as the engine takes it, and the effect sizes of chosen pairs of its columns."""
