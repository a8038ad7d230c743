"""Neural networks: one layer library and one training loop behind `mlp` and `cnn`."""
