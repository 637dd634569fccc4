"""Benchmarks, long statistical checks and the experiments of the paper."""
