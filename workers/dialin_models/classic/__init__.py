"""scikit-learn's families. Each fit is exported to arrays, from which trials and model files both predict."""
