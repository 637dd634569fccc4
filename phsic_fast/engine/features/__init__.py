"""Low-rank features of Gram matrices, and their products."""
