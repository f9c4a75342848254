import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from pointtransfer.tasks.forest import fit_forest


@pytest.mark.parametrize("present", [[0, 1, 2, 3], [1, 3], [2]])
def test_a_forest_gives_the_shares_of_scikit_learn(present):
    draws = np.random.default_rng(0)
    # Neighbouring float32 values, so that a threshold rounded to the nearest changes sides.
    features = (1 + draws.integers(0, 4, (300, 5)) * 2.0**-22).astype(np.float32)
    labels = draws.choice(present, 200)
    settings = {"n_estimators": 7, "min_samples_leaf": 2, "class_weight": "balanced"}
    theirs = ExtraTreesClassifier(random_state=3, **settings).fit(features[:200], labels)
    expected = np.zeros((300, 4))
    expected[:, present] = theirs.predict_proba(features)
    ours = fit_forest(features[:200], labels, 4, 3, **settings)
    np.testing.assert_allclose(ours.shares(features), expected, atol=1e-6)
