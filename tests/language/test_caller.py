import gc
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from recorded import agree

from pyboot import boot, cv_glm, lm

degree = 1
FORMULA = "y ~ poly(x, degree)"


def width(fit):
    return len(fit.coef) - 1


def global_width(d, i):
    return width(lm(FORMULA, d, subset=i))


def test_the_innermost_variable_wins(cars):
    def outer(degree):
        def inner():
            return [(lambda: width(lm(FORMULA, cars)))() for _ in range(1)]

        return inner()

    assert outer(3) == [3]
    assert [width(lm(FORMULA, cars)) for degree in (2, 4)] == [2, 4]
    assert [[width(lm(FORMULA, cars)) for _ in "a"] for degree in (5,)] == [[5]]


def test_a_column_comes_first_and_a_callers_caller_is_not_seen(cars):
    x, degree = 0, 4  # noqa: F841
    assert global_width(cars, None) == 1
    assert width(lm(FORMULA, cars)) == 4


def make_statistic(degree):
    return lambda d, i: width(lm(FORMULA, d, subset=i))


def test_a_global_never_stands_in_for_a_variable_that_is_gone(cars):
    with pytest.raises(ValueError, match=r"make_statistic.*degree=degree"):
        make_statistic(3)(cars, None)
    with pytest.raises(ValueError, match="make_statistic"):
        boot(cars, make_statistic(3), 2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_statistics_see_their_variables_in_workers(cars, n_jobs):
    degree, power = 3, 2  # noqa: F841
    formulas = ["y ~ poly(z, power)"]

    def sibling(d):
        return width(lm("y ~ poly(x, degree)", d))

    def statistic(d, i, extra):
        listed = [width(lm(formula, d)) for formula in formulas]
        joined = width(lm(f"y ~ {extra} + poly(x, power)", d))
        return [sibling(d), global_width(d, i), *listed, joined]

    result = boot(cars, partial(statistic, extra="w"), 4, n_jobs=n_jobs)
    agree(result.t, [[3, 1, 2, 3]] * 4)


def test_own_function_hides_a_built_in_one(cars):
    def log(values):
        return 2 * values

    fit = pickle.loads(pickle.dumps(lm("y ~ log(x)", cars)))
    agree(fit.predict(cars), lm("y ~ x", cars).fitted)


def test_a_variable_that_hides_f_is_no_flag(cars):
    F = np.fft  # noqa: F841
    with pytest.raises(TypeError, match="raw must be TRUE or FALSE"):
        lm("y ~ poly(x, 2, raw = F)", cars)


def test_a_fit_keeps_its_own_data_and_variables(cars):
    cars = cars.assign(x=cars.x.astype(float))
    original, prior = cars.copy(), np.linspace(1, 2, len(cars))
    cutoffs, table, settings = [3.0], {"p": 2}, SimpleNamespace(shift=1.0)
    formula = "y ~ x + I(z^table['p']) + log(w + settings.shift) + I(w > cutoffs) + offset(z)"
    fit, twin = lm(formula, cars, weights=prior), lm(formula, original, weights=prior.copy())
    want = [twin.se, twin.residuals, twin.predict(original), cv_glm(original, twin).delta]
    cars.loc[:, ["y", "x", "z", "w"]] = 1.0
    prior[:], cutoffs[0], table["p"], settings.shift = 7, 4.0, 3, 5.0
    for part in (fit.coef, fit.fitted, fit.residuals, fit.predict()):
        part.iloc[:] = 0
    agree([fit.se, fit.residuals, fit.predict(original), cv_glm(original, fit).delta], want)
    assert "With: table = {'p': 2}, settings.shift = 1.0, cutoffs = [3.0]" in repr(fit)


def test_no_cache_outlives_a_change_to_the_data(cars):
    before = lm("y ~ w", cars).coef
    cars.loc[:, "y"] *= 2
    agree(lm("y ~ w", cars).coef, 2 * before)


def test_an_array_of_the_datas_length_is_a_column(cars):
    v = cars.x.to_numpy() ** 2  # noqa: F841
    agree(cv_glm(cars, "y ~ v").delta, cv_glm(cars, "y ~ I(x^2)").delta)
    with pytest.raises(ValueError, match="got v as an array"):
        lm("y ~ v + z", cars).predict({"z": [1.0]})


@pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ I(g == 'b')", "y ~ g * x"])
def test_a_coefficient_that_changes_meaning_in_a_resample_is_nan(formula):
    data = {"y": [1.0, 2, 4, 8, 16, 32], "x": [1.0, 3, 2, 7, 5, 4], "g": list("aabbbb")}
    refitted = boot(data, lambda d, i: lm(formula, d, subset=i).coef, 60, rng=1).t
    batched = boot(data, formula, 60, rng=1).t
    assert np.isnan(refitted[:, 0]).any()
    agree(refitted, batched)


def from_another_call(degree, data, route, other=None):
    own = lambda: width(lm(FORMULA, data))  # noqa: E731
    if other is None:
        return own
    if route == "direct":
        return other()
    if route == "attribute":
        holder = SimpleNamespace(function=other)
        return holder.function()
    if route == "either":
        return (other or own)()
    if route == "boot":
        return boot(data, lambda d: other(), 2).t0
    own = other
    return own()


def beside_its_own(degree, data, route, older=None):
    def own(*_):
        return width(lm(FORMULA, data))

    if older is None:
        return own
    registry, queue = SimpleNamespace(function=older), [older]
    del older
    if route == "attribute":
        return (lambda _, holder: holder.function())(own, registry)
    if route == "popped":
        del registry
        return (lambda _, waiting: waiting.pop()())(own, queue)
    if route == "boot":
        return boot(data, lambda d: [own(), registry.function()], 2)
    return list(map(registry.function, [own]))


@pytest.mark.parametrize("route", ["attribute", "popped", "boot", "map"])
def test_naming_its_own_function_does_not_vouch_for_another(cars, route):
    with pytest.raises(ValueError, match="degree=degree"):
        beside_its_own(5, cars, route, beside_its_own(2, cars, route))


def test_a_helper_that_swaps_its_lambda_for_an_older_one_is_refused(cars):
    cache = {}

    def remembering(function):
        function = cache.setdefault("key", function)
        return function() if cache.pop("run", False) else None

    def run(degree):
        return remembering(lambda: width(lm(FORMULA, cars)))

    run(2)
    cache["run"] = True
    with pytest.raises(ValueError, match="'degree' belongs to run"):
        run(5)


def test_functions_handed_to_helpers_and_libraries_see_their_variables(cars):
    def call(function):
        return function(cars)

    def resample(statistic):
        kept.append(boot(cars, statistic, 2))
        return kept[-1].t[0, 0]

    def run(degree):
        def named(d):
            return width(lm(FORMULA, d))

        found = {call(named), call(lambda d: width(lm(FORMULA, d))), *map(named, [cars])}
        found |= {cars.pipe(named), cars.pipe(lambda d: width(lm(FORMULA, d)))}
        for each in (width(lm(FORMULA, cars)) for _ in "ab"):
            found |= {each}
        found.update(list(map(lambda d: width(lm(FORMULA, d)), [cars])))  # noqa: C417
        found.update(list(width(lm(FORMULA, cars)) for _ in "ab"))  # noqa: C400
        for _, each in enumerate(width(lm(FORMULA, cars)) for _ in "ab"):
            found |= {each}
        return found | {resample(lambda d: width(lm(FORMULA, d)))}

    kept = []
    assert [run(2), run(3)] == [{2}, {3}]


def test_a_users_own_map_is_not_trusted_as_the_built_in_one_is(cars):
    def run(degree, map):
        return list(map(lambda d: width(lm(FORMULA, d)), [cars]))

    older, built_in = run(2, lambda function, _: [function])[0], map
    with pytest.raises(ValueError, match="'degree' belongs to run"):
        run(5, lambda _, rows: built_in(older, rows))


def test_all_objects_are_searched_once_until_another_call_makes_the_function(cars, monkeypatch):
    def run(degree, count):
        def own(d):
            return width(lm(FORMULA, d))

        if not count:
            return own
        assert list(map(own, [cars] * count)) == [degree] * count
        assert len(searches) == 1
        return list(map(run(3, 0), [cars]))

    searches, search = [], gc.get_referrers
    monkeypatch.setattr(gc, "get_referrers", lambda code: searches.append(1) or search(code))
    with pytest.raises(ValueError, match="'degree' belongs to run"):
        run(2, 5)


def remembered(degree, data, cache):
    function = cache.setdefault("key", lambda: width(lm(FORMULA, data)))
    return function() if degree == 5 else None


@pytest.mark.parametrize("route", ["direct", "attribute", "either", "boot", "reassigned"])
def test_a_closure_never_reads_another_calls_variable(cars, route):
    with pytest.raises(ValueError, match="'degree' belongs to from_another_call"):
        from_another_call(5, cars, route, from_another_call(2, cars, route))


def test_a_remembered_function_is_not_taken_for_this_calls(cars):
    remembered(2, cars, cache := {})
    with pytest.raises(ValueError, match="'degree' belongs to remembered"):
        remembered(5, cars, cache)


def test_a_function_from_the_users_other_module_hides_a_built_in_one_and_a_librarys_does_not(cars):
    from statistics import mean  # noqa: F401

    helpers = {"__name__": "helpers"}
    exec("def scale(x): return x / 100", helpers)
    scale = helpers["scale"]  # noqa: F841
    agree(lm("y ~ scale(x)", cars).coef, lm("y ~ I(x / 100)", cars).coef)
    assert "mean" not in lm("y ~ I(x - mean(x))", cars).model.design.formula.scope.variables


def test_a_default_function_may_be_another_calls(cars):
    def run(degree, given=None):
        function = given or (lambda: width(lm(FORMULA, cars)))
        return function() if given else function

    with pytest.raises(ValueError, match="'degree' belongs to run"):
        run(5, run(2))


def test_each_call_reads_its_own_variable_while_earlier_functions_live(cars):
    def run(degree):
        def statistic(d):
            return width(lm(FORMULA, d))

        named = lambda: width(lm(FORMULA, cars))  # noqa: E731
        later = (width(lm(FORMULA, cars)) for _ in "a")
        (unpacked,) = (width(lm(FORMULA, cars)) for _ in "a")
        inline = boot(cars, lambda d: width(lm(FORMULA, d)), 2)
        kept.extend([statistic, inline])
        direct = [statistic(cars), named(), *list(later), unpacked]
        direct += [statistic(cars) for _ in "a"]
        return {*direct, *inline.t0, *boot(cars, statistic, 2).t0}

    kept = []
    assert [run(2), run(3)] == [{2}, {3}]


def run_script(source, cars, path=None):
    if path:
        path.write_text(source)
    names = {"cars": cars, "boot": boot, "lm": lm, "width": width, "FORMULA": FORMULA, "degree": 4}
    exec(compile(source, str(path or "<script>"), "exec"), names)
    return names["found"]


@pytest.mark.parametrize(
    "inner",
    [
        "width(lm(FORMULA, cars))",
        "sum(width(lm(FORMULA, cars)) for _ in 'a')",
        "(lambda: width(lm(FORMULA, cars)))()",
        "[max(width(lm(FORMULA, cars)) for _ in 'a') for _ in 'a'][0]",
        "boot(cars, lambda d: width(lm('y ~ poly(x, degree)', d)), 2).t[1, 0]",
    ],
)
@pytest.mark.parametrize("script", ["found = {}", "def f():\n    return {}\nfound = f()"])
def test_a_loop_variable_hides_a_stale_global(cars, script, inner):
    assert run_script(script.format(f"[{inner} for degree in (1, 2)]"), cars) == [1, 2]
    assert run_script(script.format(f"[{inner}, [degree for degree in (1,)]][0]"), cars) == 4


def test_a_loop_variable_is_hidden_from_a_function_outside_the_loop(cars):
    script = "f = lambda: width(lm(FORMULA, cars))\nfound = [f() for degree in (1, 2)]"
    assert run_script(script, cars) == [4, 4]


def test_a_loop_variable_is_lost_after_its_loop(cars, tmp_path):
    made = "found = [lambda: lm(FORMULA, cars) for degree in (1, 2)]\n"
    with pytest.raises(ValueError, match="'degree' belongs to"):
        run_script(made + "found[0]()", cars)
    with pytest.raises(ValueError, match="'degree' belongs to"):
        run_script(made, cars, tmp_path / "cell.py")[0]()


def test_a_global_is_not_read_where_the_enclosing_code_is_unknown(cars):
    script = "def f(degree):\n    return lambda: lm(FORMULA, cars)\nfound = f(2)\ndel f"
    with pytest.raises(ValueError, match="'degree' belongs to"):
        run_script(script, cars)()


@pytest.mark.parametrize("change", [{"w": 1.0}, {"y": 0.0}, {"f": "usa"}])
def test_an_array_is_not_reused_for_changed_rows(cars, change):
    v = np.log(cars.w.to_numpy())
    for fit in (lm("y ~ x", cars, offset=v), lm("y ~ x + v", cars)):
        fit = pickle.loads(pickle.dumps(fit))
        agree(fit.predict(cars.assign(extra=1)[::-2]), fit.fitted[::-2])
        with pytest.raises(ValueError, match=f"differ from its rows in {next(iter(change))!r}"):
            fit.predict(cars.assign(**change))
    with pytest.raises(ValueError, match="got weights as an array"):
        cv_glm(cars.assign(**change), lm("y ~ x", cars, weights=v + 1))


def test_an_array_needs_more_than_row_labels_to_match(cars):
    with pytest.raises(ValueError, match="do not match"):
        lm("y ~ 1", cars, offset=cars.z).predict({"other": np.ones(len(cars))})
