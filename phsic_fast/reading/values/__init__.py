"""Give each column its type."""
