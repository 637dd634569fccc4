"""Cheap stand-ins for Gaussian scalars, whose products bound the cross terms for pruning."""
