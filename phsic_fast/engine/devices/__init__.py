"""Where the matrices of a tile lie, and its features are multiplied: the processor, or a GPU.

The bounds and the search are written once, in NumPy's words, for the arrays of either.
"""
