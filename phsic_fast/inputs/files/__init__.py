"""Sources of columns for tables that stay in their files."""
