"""The kinds of file, each opened by its own library."""
