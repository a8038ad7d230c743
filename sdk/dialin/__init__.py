"""Dialin: hyperparameter optimization as a service."""
