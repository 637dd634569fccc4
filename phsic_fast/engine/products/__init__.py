"""<A, B> = Σ aᵢbⱼ(uᵢ·vⱼ)² for all pairs of two batches, as products of integer features.

The eigenvalues aᵢ and bⱼ fall geometrically, so a *staircase* of the terms (i, j) holds nearly all
of that sum. `rounding` makes the integers, `multiply` has the one primitive that a device
provides, and `staircase` knows what the rounding and the omitted terms can add. From those,
`bounds` prunes a screen and `matrix` fills a whole matrix.
"""
