"""Sources of columns: how every layer above reads a table, wherever its values lie."""
