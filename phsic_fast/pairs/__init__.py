"""Tests of pairs of variables, for a single call and for the tiles of a screen alike.

A `Pairing` says which variables meet, and under what model of the rows. `choose_test` gives it a
`PairTest`, which can bound the results of all its pairs, and score any of them. The exact test
takes its statistics from a `Crossing`.
"""
