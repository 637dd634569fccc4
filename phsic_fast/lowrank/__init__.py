"""Low-rank kernel factors, and regression on them."""
