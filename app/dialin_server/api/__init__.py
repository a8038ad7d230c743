"""Thin routes, auth and errors."""
