"""Any kernel on any number of columns, from the entries of its Gram matrix."""
