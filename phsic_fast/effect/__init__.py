"""`association`, the effect size on the scale of a correlation.

`ranking` prepares columns, `explained` sweeps them, and `interval` says how sure the result is.
`clusters` allows for related rows, and for the `copies` in a column. `pair` has the public call,
and `tables` serves chosen pairs of a table.
"""
