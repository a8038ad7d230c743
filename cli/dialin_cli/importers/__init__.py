"""Reads past runs from other tools, as a space and a list of results."""
