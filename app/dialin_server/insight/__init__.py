"""What the results mean: importance, advice and figures."""
