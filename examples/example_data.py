"""Writes a real table to try Dialin on: python examples/example_data.py tumours.csv

It is the Wisconsin diagnostic breast cancer data (Wolberg, Street and Mangasarian), as scikit-learn ships it.
"""

import csv
import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

data = load_breast_cancer()
with Path(sys.argv[1]).open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow([*data.feature_names, "diagnosis"])
    writer.writerows(
        [*row, data.target_names[label]] for row, label in zip(data.data, data.target, strict=True)
    )
