"""A task's data, understood and split: its target, its folds and its test rows."""
