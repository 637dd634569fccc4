"""All Numba code and the threads that drive it. It takes checked arrays and trusts them."""
