"""Every pair of a table's columns.

`screen` names the stages. The columns are cut into `blocks`, each summarised once, and the pairs
into tiles of two blocks. A `runner`, local or on a `cluster`, holds the blocks and runs a `search`
on each tile, which scores only the pairs that its test cannot rule out. `listing` runs the tiles
until the list is certain.
"""
