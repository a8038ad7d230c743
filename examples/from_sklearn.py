"""SearchCV in the place of RandomizedSearchCV."""

from scipy.stats import loguniform
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dialin.sklearn import SearchCV

space = {"svc__C": loguniform(1e-2, 1e3), "svc__gamma": loguniform(1e-4, 1)}
search = SearchCV(make_pipeline(StandardScaler(), SVC()), space, n_iter=15, random_state=0)
search.fit(*load_wine(return_X_y=True))
print(search.best_params_, search.best_score_)
