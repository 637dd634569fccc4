"""The exact ways to a cross term. `planner` chooses among them."""
