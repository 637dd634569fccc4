"""Every pair of a table's columns.

The columns are cut into `blocks`, each summarised once, and the pairs into tiles of two blocks. A
`runner`, local or on a `cluster`, holds the blocks and runs the tiles. In a tile, `search`
finishes only the pairs that `pruning` cannot rule out, and `boards` keep the best. `listing` runs
the tiles until the list is certain.
"""
