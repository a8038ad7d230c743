"""Support vector machines, nearest neighbours and naive Bayes. Each predicts from plain arrays."""
