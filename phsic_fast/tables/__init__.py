"""A table as the engine takes it, and Spearman's correlation of chosen pairs of its columns."""
