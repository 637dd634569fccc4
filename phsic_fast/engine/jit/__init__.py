"""The compiler, its cache, and the vector loops that kernels are made of."""
