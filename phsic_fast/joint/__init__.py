"""The test of mutual independence."""
