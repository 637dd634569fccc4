"""All pairs of a table: tiles of matrix products, pruning, ranking and false discoveries."""
