import numpy as np
import pytest
import scipy.sparse
from sklearn import linear_model

import factorwood as fw


def problem(rows=120, width=30, shared=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width)) + shared * rng.normal(size=(rows, 1))
    return X, X[:, :8] @ rng.normal(size=8) + rng.normal(size=rows)


@pytest.mark.parametrize("seed", range(4))
def test_the_lasso_agrees_with_scikit_learn(seed):
    X, y = problem(60, 40, shared=1.5, seed=seed)
    alphas, active, coefs = fw.lars_path(X, y, method="lasso")
    expected = linear_model.lars_path(X, y, method="lasso")
    assert len(alphas) > 41, "no feature left the path"
    assert active == expected[1]
    np.testing.assert_allclose(alphas, expected[0], atol=1e-8, rtol=0)
    np.testing.assert_allclose(coefs, expected[2], atol=1e-8, rtol=0)


@pytest.mark.parametrize("options", [{}, {"max_iter": 7}, {"alpha_min": 0.2}, {"max_iter": 0}])
def test_lar_agrees_with_scikit_learn_where_no_sign_changes(options):
    X, y = problem(400, 12, shared=0)
    alphas, active, coefs = fw.lars_path(X, y, **options)
    expected = linear_model.lars_path(X, y, **options)
    assert active == expected[1]
    np.testing.assert_allclose(alphas, expected[0], atol=1e-8, rtol=0)
    np.testing.assert_allclose(coefs, expected[2], atol=1e-8, rtol=0)


def test_many_targets_end_at_least_squares():
    X, y = problem()
    Y = np.column_stack([y, X[:, 20] - y, X[:, 3]])
    alphas, _, coefs = fw.lars_path(X, Y)
    assert coefs.shape == (3, 30, len(alphas))
    np.testing.assert_allclose(coefs[..., -1].T, np.linalg.lstsq(X, Y)[0], atol=1e-10)


def test_every_form_of_a_matrix_gives_the_same_path():
    X, y = problem()
    X = np.where(X > 0.5, X, 0).astype(np.float32)
    expected = fw.lars_path(X.astype(float), y, n_jobs=1)[2]
    for form in (X, np.asfortranarray(X), scipy.sparse.csc_array(X), X.tolist()):
        np.testing.assert_allclose(fw.lars_path(form, y)[2], expected, atol=1e-10)
    assert np.array_equal(fw.lars_path(X, y, n_jobs=3)[2], expected)


def test_a_penalty_weight_is_a_scale_and_infinity_bars_a_feature():
    X, y = problem()
    weights = np.linspace(0.5, 3, 30)
    weights[2] = np.inf
    _, active, coefs = fw.lars_path(X, y, penalty_weights=weights)
    assert 2 not in active
    np.testing.assert_allclose(coefs, fw.lars_path(X / weights, y)[2] / weights[:, None], atol=1e-9)


def test_the_cap_cuts_the_path_short():
    X, y = problem()
    alphas, active, _ = fw.lars_path(X, y, max_features=5)
    assert len(active) == 5
    np.testing.assert_allclose(alphas, fw.lars_path(X, y)[0][:6])


def test_a_million_features_need_no_gram_matrix():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((200, 10**6), density=1e-4, rng=rng)
    y = rng.normal(size=200)
    alphas, active, coefs = fw.lars_path(X, y, max_iter=4)
    correlations = np.abs(X.T @ (y - X @ coefs[:, -1])) / 200
    assert len(active) == 4 and correlations.max() == pytest.approx(alphas[-1])
    np.testing.assert_allclose(correlations[active], alphas[-1])


@pytest.mark.parametrize("method", ["lar", "lasso"])
def test_collinear_columns_give_a_finite_path(method):
    X, y = problem(width=10)
    wide = np.column_stack([X, X[:, :3], X[:, 0] - 2 * X[:, 1], np.zeros(len(X))])
    _, active, coefs = fw.lars_path(wide, y, method=method)
    assert len(active) == 10
    np.testing.assert_allclose(wide @ coefs[:, -1], X @ np.linalg.lstsq(X, y)[0], atol=1e-8)


@pytest.mark.parametrize("method", ["lar", "lasso"])
def test_a_target_equal_to_a_column_takes_that_column_alone(method):
    X, _ = problem()
    _, active, coefs = fw.lars_path(X, X[:, 4], method=method)
    assert active == [4]
    np.testing.assert_allclose(coefs[:, -1], np.eye(30)[4], atol=1e-12)


def test_a_zero_target_has_one_knot():
    alphas, active, coefs = fw.lars_path(problem()[0], np.zeros(120))
    assert (alphas.tolist(), active, coefs.any()) == ([0], [], False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "ridge"}, "method must be"),
        ({"method": "lasso", "y": np.ones((3, 2))}, "several columns"),
        ({"y": [1, 2]}, "3 rows"),
        ({"y": [1, np.nan, 2]}, "NaN"),
        ({"X": [[1, 2], [3, np.nan], [5, 6]]}, "x1.*row 1.*NaN|row 1.*x1.*NaN"),
        ({"X": scipy.sparse.csr_array([[1, 2], [3, 4], [np.inf, 6]])}, "infinity"),
        ({"X": np.full((3, 2), 1e200)}, "overflow"),
        ({"penalty_weights": [1]}, "shape"),
        ({"penalty_weights": [1, 0]}, "positive"),
        ({"max_features": 0}, "max_features"),
        ({"alpha_min": -1}, "alpha_min"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        fw.lars_path(**{"X": [[1, 2], [3, 5], [5, 6]], "y": [1, 2, 4]} | change)


def test_the_plot_has_a_line_for_each_feature_that_entered():
    figure = pytest.importorskip("matplotlib.figure")
    path = fw.lars_path(*problem(), max_iter=12)
    ax = fw.plot.lars_path(path, ax=figure.Figure().subplots())
    assert len(ax.lines) == 12
    assert ax.lines[0].get_label() == f"x{path[1][0]}"
    assert np.array_equal(ax.lines[0].get_ydata(), path[2][path[1][0]])
