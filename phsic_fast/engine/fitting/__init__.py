"""The hot loops of the regression on covariates."""
