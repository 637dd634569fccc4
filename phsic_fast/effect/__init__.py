"""`association`, the effect size on the scale of a correlation.

`ranking` prepares columns, `null.explained` sweeps them, and `pair` adds an interval.
"""
