"""Metrics, and how far a measured score can be trusted."""
