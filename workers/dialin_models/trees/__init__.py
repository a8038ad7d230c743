"""Gradient boosting and forests, grown on binned features by compiled loops."""
