"""Rows in time order, in which each group is a series."""
