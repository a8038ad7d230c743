"""Reading data, features, models and model files. Nothing here speaks HTTP."""
