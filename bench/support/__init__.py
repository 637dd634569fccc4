"""What the benchmarks share: peers, timing, processes, and the pages that they write."""
