"""Simulated pairs, series and covariates, whose truth is known."""
