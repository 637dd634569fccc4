"""Find and parse the table in delimited text."""
