"""Speed and memory targets, as ratios measured side by side: `pytest bench`."""
