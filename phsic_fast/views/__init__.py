"""Tests for rows in time order, and for what covariates leave of a table's columns.

Each variable is reduced, once, to a few kernel features in each of its views: its levels, the
innovations of a series, and a narrower bandwidth. `Adjustment` makes the views, `pairs` compares
them under `null.views`, and `floors` bounds a whole tile by matrix products.

Features are stored as [variable, feature, row], and values as [column, row] with NaN in a gap.
"""
