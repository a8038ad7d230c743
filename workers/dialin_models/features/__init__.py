"""Turns a table's columns into a matrix. Everything here is fitted on training rows only."""
