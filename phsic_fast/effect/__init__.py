"""`association`, the effect size on the scale of a correlation.

`ranking` prepares columns, `explained` sweeps them, and `pair` adds an interval.
"""
