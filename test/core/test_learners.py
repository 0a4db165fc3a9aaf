import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn import ensemble, tree
from sklearn.utils.estimator_checks import check_estimator

from standwise.core.choices import KERNELS, METHODS, SELECTIONS
from standwise.core.models.functions import Trees
from standwise.core.models.kernels import trees
from standwise.core.models.kernels.plotindex import PlotIndex
from standwise.core.models.kernels.radial import exponentiate
from standwise.core.models.learners.base import held_out
from standwise.core.models.learners.forests import Boosting, Forest, _sorted_columns
from standwise.core.models.learners.linear import ElasticNet, LeastSquares, PartialLeastSquares
from standwise.core.models.learners.mars import Mars
from standwise.core.models.learners.neighbours import NearestNeighbours
from standwise.core.models.learners.selection import SELECTORS
from standwise.core.models.learners.smooth import SupportVectors
from standwise.core.models.method import LEARNERS, Method
from standwise.core.models.sample import Sample, folds
from standwise.core.models.scores import score
from standwise.core.models.studies.samplesize import rank_sum_p
from standwise.core.runtime.run import Run
from standwise.test.helpers import REFERENCE, needs_shared, read_csv

ALONE = Run(threads=1)


@pytest.fixture
def moscow():
    table = read_csv(REFERENCE / "moscow_input.csv")
    x = np.column_stack(list(table.values())[-10:])
    return x, table["Total_BA"], table["split"] == "train", table


def curved(count, seed=1, width=5):
    random = np.random.default_rng(seed)
    x = random.uniform(1, 3, (count, width))
    return x, 10 * x[:, 0] * x[:, 1] + random.normal(0, 2, count)


@needs_shared
def test_weighted_knn_equals_kknn(moscow):
    x, y, train, _ = moscow
    expected = read_csv(REFERENCE / "kknn_test.csv")
    for power in (1, 2, 3):
        for kernel in KERNELS:
            found = (
                NearestNeighbours("euclidean", 7, kernel, power)
                .fit(x[train], y[train])
                .predict(x[~train])
            )
            np.testing.assert_allclose(found, expected[f"p{power}_k7_{kernel}"], atol=1e-8)
    errors = NearestNeighbours().errors(Sample.of(x, y), ALONE)
    scores = read_csv(REFERENCE / "kknn_loo_scores.csv")
    keys = zip(scores["p"], scores["kernel"], scores["k"], strict=True)
    np.testing.assert_allclose([errors[key] for key in keys], scores["mse"], atol=1e-8)
    assert NearestNeighbours(power=2).build(Sample.of(x, y), ALONE).summary == "k = 5, inv kernel"


@needs_shared
@pytest.mark.parametrize("name", ["raw", "euclidean", "mahalanobis", "msn", "msn_y1", "ica"])
def test_distances_equal_yaimpute(moscow, name):
    from dataclasses import replace

    x, y, train, table = moscow
    sample = Sample.of(x, y)
    if name == "msn":
        sample = replace(sample, companions=np.column_stack(list(table.values())[5:10]))
    rows, distances = (
        NearestNeighbours(name[:3] if "_" in name else name)
        .space(sample.rows(train), 2, ALONE)
        .nearest(x[~train], 5)
    )
    expected = read_csv(REFERENCE / "yai_neighbours.csv")
    own = (expected["method"] == name.replace("ica", "mahalanobis")) & (expected["split"] == "test")
    np.testing.assert_array_equal(
        table["id"][train][rows].T, [expected[f"id{n}"][own] for n in range(1, 6)]
    )
    factor = np.sqrt(124 / 123) if name == "ica" else 1
    np.testing.assert_allclose(
        distances.T / factor, [expected[f"d{n}"][own] for n in range(1, 6)], atol=1e-8
    )


@needs_shared
@pytest.mark.parametrize(
    ("column", "learner", "tolerance"),
    [
        ("ols", LeastSquares(), 1e-8),
        *(
            (f"pls{n}_{'un' * (not s)}scaled", PartialLeastSquares(n, s), 1e-8)
            for n in (2, 4)
            for s in (True, False)
        ),
        *(
            (f"enet_a{a}_l{p}", ElasticNet(a, p), 1e-6)
            for a, p in ((1, 1), (0.5, 1), (0, 1), (0.03, 0.0102))
        ),
        ("svr_tight", SupportVectors(tolerance=1e-9), 1e-6),
    ],
)
def test_regressions_equal_r(moscow, column, learner, tolerance):
    x, y, train, _ = moscow
    expected = read_csv(REFERENCE / "regression_predictions.csv")[column]
    np.testing.assert_allclose(
        learner.fit(x[train], y[train]).predict(x), expected, atol=tolerance, rtol=0
    )


@needs_shared
@pytest.mark.parametrize("degree", [1, 2])
def test_mars_is_about_as_good_as_earth(moscow, degree):
    x, y, train, _ = moscow
    earth = read_csv(REFERENCE / "regression_predictions.csv")[f"earth_deg{degree}"]
    ours = Mars(degree).fit(x[train], y[train]).predict(x)
    assert score(y[~train], ours[~train]).rmse <= 1.1 * score(y[~train], earth[~train]).rmse


def test_mars_recovers_hinges():
    x = np.random.default_rng(1).uniform(0, 10, (1600, 4))
    hinge = np.maximum(x[:, 0] - 4, 0)
    for degree, y in (
        (1, 3 * hinge - 2 * np.maximum(6 - x[:, 1], 0)),
        (2, hinge * np.maximum(x[:, 2] - 5, 0)),
    ):
        assert score(y[800:], Mars(degree).fit(x[:800], y[:800]).predict(x[800:])).r2 > 0.995


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_every_learner_passes_scikit_learns_checks(name):
    check_estimator(LEARNERS[name](Method(name, n_trees=30)))


@pytest.mark.parametrize("name", METHODS)
def test_every_learner_learns_with_and_without_tuning(name):
    (x, y), (new_x, new_y) = curved(200), curved(500, 2)
    for tune in (False, True):
        function = (
            Method(name, tune=tune, n_trees=100).learner().build(Sample.of(x, y), ALONE).function
        )
        assert score(new_y, function.predict(new_x)).r2 > 0.7


@given(
    arrays(float, (10, 3), elements=st.sampled_from([0, 1, 1e-9, -3, 1e9])),
    arrays(float, 10, elements=st.sampled_from([0, 1, 500])),
    st.sampled_from(list(METHODS)),
)
def test_constant_repeated_and_extreme_tables_give_numbers(x, y, name):
    function = Method(name, n_trees=5).learner().build(Sample.of(x, y), ALONE).function
    assert np.isfinite(function.predict(x)).all()


def test_a_tree_equals_scikit_learns():
    x, y = curved(3000, width=3)
    x = x.astype(np.float32).astype(float)
    grown = trees.grow(
        *_sorted_columns(x),
        y,
        np.ones(1, np.uint64),
        (3, 20, 99, False),
        (False, 1.0, 1.0),
        (0.0, 0.0),
    )
    expected = tree.DecisionTreeRegressor(min_samples_split=21).fit(x, y).predict(x)
    np.testing.assert_allclose(Trees(*grown[:3], 1, 0).predict(x), expected)


@pytest.mark.parametrize(
    ("random_cuts", "theirs"),
    [(False, ensemble.RandomForestRegressor), (True, ensemble.ExtraTreesRegressor)],
)
def test_forests_agree_with_scikit_learns(random_cuts, theirs):
    (x, y), (new_x, _) = curved(150, width=6), curved(300, 2, 6)
    other = theirs(
        600, max_features=2, min_samples_split=4, bootstrap=True, oob_score=True, random_state=1
    ).fit(x, y)
    grown = Forest(600, random_cuts=random_cuts).grow(Sample.of(x, y), ALONE, shuffled=True)
    assert score(other.predict(new_x), grown.function.predict(new_x)).rmse < 0.06 * y.std()
    assert score(y, grown.out_of_bag).r2 == pytest.approx(other.oob_score_, abs=0.03)
    assert grown.importance[:2].min() > 50
    assert np.abs(grown.importance[2:]).max() < 6


def test_a_boosting_round_worked_out_on_paper():
    x, y = np.array([[1.0], [2], [3], [4]]), np.array([0.0, 0, 6, 6])
    found = Boosting(1, 1, 0.5, 1, 1).fit(x, y).predict(x)
    np.testing.assert_allclose(found, [2, 2, 4, 4])  # 3 ± 0.5 × 6 / (2 + 1)


def test_forest_distance_is_the_share_of_trees_that_part_two_plots():
    x, y = curved(40)
    space = NearestNeighbours("rf", n_trees=60).space(Sample.of(x, y), 2, ALONE)
    leaves = trees.leaves(space.forest.nodes, space.forest.roots, x)
    parted = (leaves[:, :, None] != leaves[:, None]).mean(axis=0)
    np.testing.assert_allclose(space.nearest(x, 4)[1], np.sort(parted)[:, :4])


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_transformed_responses_come_back_without_bias(transform):
    random = np.random.default_rng(1)
    x, noise = random.uniform(0, 2, (20_000, 1)), random.normal(0, 0.5, 20_000)
    y, mean = (
        (np.exp(x[:, 0] + noise), np.exp(1.125))
        if transform == "log"
        else ((2 + x[:, 0] + noise) ** 2, 9.25)
    )
    assert LeastSquares(transform).fit(x, y).predict([[1]])[0] == pytest.approx(mean, rel=0.01)


@pytest.mark.parametrize(
    "method",
    [
        *(Method(name, n_trees=60) for name in METHODS),
        *(Method("ols", selection=s, top=5) for s in SELECTIONS),
    ],
    ids=lambda m: m.selection or m.name,
)
def test_pure_noise_is_never_explained(method):
    explained = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        sample = Sample.of(random.normal(size=(60, 100)), random.normal(50, 10, 60))
        explained.append(
            score(
                sample.y, held_out(method.learner(), sample, folds(sample.groups, 4, 1), Run())
            ).r2
        )
    assert np.mean(explained) < 0.1


@pytest.mark.parametrize("method", SELECTIONS)
def test_selection_keeps_the_true_predictors(method):
    x, y = curved(200, width=4 if method == "correlation-pca" else 12)
    x = np.column_stack([x, x[:, 0] + np.random.default_rng(3).normal(0, 0.2, 200)])
    chosen = set(SELECTORS[method](Sample.of(x, y), ALONE, 1).columns)
    twins = chosen & {0, x.shape[1] - 1}
    assert 1 in chosen
    assert len(chosen) < x.shape[1]
    assert len(twins) == 1 if method in ("correlation-pca", "lasso-vif") else 0 in twins


def test_scores_worked_out_on_paper():
    found = score(np.array([1.0, 2, 3, 6, np.nan]), np.array([2.0, 2, 5, 5, 9]))
    assert found == pytest.approx(
        (
            4,
            1.5**0.5,
            100 * 1.5**0.5 / 3,
            0.5,
            50 / 3,
            1 - 6 / 14,
            9 / 126**0.5,
            1 - 6 / 42,
            1 - 4 / 12,
        )
    )


@given(st.lists(st.integers(0, 9), min_size=2, max_size=50), st.integers(2, 10))
def test_folds_hold_each_plot_out_once_and_groups_whole(groups, count):
    groups = np.array(groups)
    splits = folds(groups, count, 1)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(len(groups)))
    assert all(set(groups[train]).isdisjoint(groups[held]) for train, held in splits)


def test_the_rank_sum_test_equals_scipys():
    first, second = np.random.default_rng(1).integers(0, 12, (2, 40)) + np.array([[0.0], [1.0]])
    assert rank_sum_p(first, second) == pytest.approx(stats.mannwhitneyu(first, second).pvalue)


@given(st.integers(0, 999), st.sampled_from([1, 3, 30]), st.booleans())
def test_the_search_of_many_plots_equals_comparing_with_each(seed, width, with_ties):
    random = np.random.default_rng(seed)
    mixing = random.normal(size=(3, width))
    table = random.normal(size=(760, 3)) @ mixing + random.normal(0, 0.1, (760, width))
    plots, cells = np.split(table.round() if with_ties else table, [700])
    groups, barred = random.integers(0, 9, 700), random.integers(-1, 9, 60)
    rows, distances = PlotIndex(plots, 2.0).search(cells, 7, groups, barred)
    every = np.linalg.norm(cells[:, None] - plots, axis=2)
    every[barred[:, None] == groups] = np.inf
    np.testing.assert_array_equal(rows, np.argsort(every, kind="stable")[:, :7])
    np.testing.assert_allclose(distances, np.sort(every)[:, :7])


def test_the_exponential_equals_numpys():
    exponents = -np.append(np.geomspace(1e-9, 1e9, 999), 0)
    found = exponents.copy()
    exponentiate(found)
    np.testing.assert_allclose(found, np.exp(exponents), rtol=1e-11, atol=1e-19)


def test_auto_with_thousands_of_plots_reaches_the_noise():
    (x, y), (unseen, truth) = curved(3000), curved(3000, seed=2)
    assert score(truth, LEARNERS["auto"](Method()).fit(x, y).predict(unseen)).rmse < 2.1


def test_pls_on_a_balanced_design_that_one_component_exhausts():
    x = np.tile(np.array(list(np.ndindex(2, 2, 2)), float), (5, 1))
    y = 3 * x[:, 0] + (x[:, 1] == x[:, 2])
    np.testing.assert_allclose(PartialLeastSquares(3).fit(x, y).predict(x), 3 * x[:, 0] + 0.5)
