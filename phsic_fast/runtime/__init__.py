"""Threads, limits and progress: how work runs, whatever it computes."""
