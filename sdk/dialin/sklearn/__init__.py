"""`SearchCV`, which stands in for scikit-learn's `RandomizedSearchCV`."""

from dialin.sklearn.search import SearchCV

__all__ = ["SearchCV"]
