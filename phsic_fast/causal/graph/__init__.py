"""The causal graph of a table.

`families` scores each column given others, by the models of `additive` and `cells`. `order`
searches for the best order under that score, `links` tests the parents that it proposes, and
`arrows` says which directions the data decide. `discover` runs these in turn.
"""
