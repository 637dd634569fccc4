"""Pick features that are relevant to a target and do not repeat one another."""
