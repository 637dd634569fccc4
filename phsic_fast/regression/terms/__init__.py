"""The families of candidate terms that the search tries, and their score test."""
