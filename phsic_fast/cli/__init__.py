"""The `phsic-fast` command."""
