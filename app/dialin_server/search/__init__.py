"""Strategies and pruners: values in, values out, no I/O."""
