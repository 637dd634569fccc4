"""Time and power beside the other tools for non-linear pairs; see docs/peers.md."""
