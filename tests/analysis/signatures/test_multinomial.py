import numpy as np
import pytest
from scipy.stats import chi2_contingency

from subphenotype.stats.regression import Multinomial

# R: x <- sin(1:60) * 2; z <- cos((1:60) * 3)
#    y <- factor(floor(((1:60) * 7) %% 10 / 4 + x / 2 + 1) %% 3)
AT = np.arange(1, 61)
X, Z = 2 * np.sin(AT), np.cos(3 * AT)
Y = (np.floor(AT * 7 % 10 / 4 + X / 2 + 1) % 3).astype(int)
NONE = 1e-10


def test_the_fit_is_that_of_r():
    # m <- nnet::multinom(y ~ x + z, reltol = 1e-15); coef(m); logLik(m); summary(m)
    fit = Multinomial.fit(np.array([X, Z]), Y, 3, NONE)
    expected = [[-0.118678, -0.293113, 0.270480], [-0.072685, 0.116982, 0.502965]]
    errors = [0.327828, 0.232608, 0.475943, 0.324244, 0.229040, 0.466682]
    np.testing.assert_allclose(fit.coefficients[1:], expected, atol=2e-6)
    np.testing.assert_allclose(np.linalg.inv(fit.information).diagonal() ** 0.5, errors, atol=2e-6)
    assert fit.log_likelihood == pytest.approx(-63.62878985)
    smaller = Multinomial.fit(X[None], Y, 3, NONE)
    assert 2 * (fit.log_likelihood - smaller.log_likelihood) == pytest.approx(1.189293674)


def test_the_score_test_is_raos():
    # anova(glm(y == 1 ~ x, binomial), glm(y == 1 ~ x + z + I(x * z), binomial), test = "Rao")
    fit = Multinomial.fit(X[None], (Y == 1).astype(int), 2, NONE)
    assert fit.score_statistics(np.array([[Z, X * Z]]))[0] == pytest.approx(0.013700025, rel=1e-5)


def test_the_score_test_of_a_category_is_pearsons_chi_square():
    levels = (np.arange(4)[:, None] == AT % 4).astype(float)
    expected = chi2_contingency(levels @ np.eye(3)[Y]).statistic
    fit = Multinomial.fit(np.empty((0, 60)), Y, 3, 1e-7)
    assert fit.score_statistics(levels[None])[0] == pytest.approx(expected, rel=1e-5)


def test_separated_classes_get_a_finite_fit_whichever_comes_first():
    classes = np.digitize(X, [-0.7, 0.7])
    fit = Multinomial.fit(X[None], classes, 4, 0.01)  # the last class has no patient
    turned = Multinomial.fit(X[None], (classes + 1) % 4, 4, 0.01)
    assert np.abs(fit.coefficients).max() < 50
    assert (fit.probabilities(X[None]).argmax(axis=0) == classes).all()
    np.testing.assert_allclose(
        np.roll(fit.probabilities(X[None]), 1, axis=0), turned.probabilities(X[None]), atol=1e-5
    )
