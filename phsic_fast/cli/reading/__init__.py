"""From a file to a table: its format, its layout, the types of its cells, and its columns."""
