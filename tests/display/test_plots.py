import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

from pyboot import boot, boot_ci, envelope, glm_diag, jack_after_boot, lm
from pyboot.datasets import load

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")

# As mathematics, this would not even parse.
NAME = r"$\frac$ " + "and a long name " * 12
city = load("city")
RESULTS = {
    "named": lambda: boot(city.x.to_numpy(), lambda x: {NAME: x.mean(), "_": x.std()}, 199, rng=1),
    "constant": lambda: boot(np.ones(9), np.mean, 99, rng=1),
    "separated": lambda: boot(load("nodal")[::2], "r ~ xray", 99, family="binomial", rng=1),
}
PLOTS = {
    "replicates": lambda b, **options: b.plot(**options),
    "intervals": lambda b, **options: boot_ci(b, [0.8, 0.9]).plot(**options),
    "envelope": lambda b, **options: envelope(b).plot(**options),
    "jackknife": lambda b, **options: jack_after_boot(b).plot(**options),
}


@pytest.fixture(autouse=True)
def _close():
    yield
    pyplot.close("all")


def texts(axes):
    figure = np.ravel(axes)[0].figure
    figure.draw_without_rendering()
    return " ".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_draws(plot, result):
    shown = texts(PLOTS[plot](RESULTS[result]()))
    assert (r"\$\frac\$" in shown) == (result == "named")


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_uses_the_callers_axes(plot):
    ax = pyplot.subplots()[1]
    assert PLOTS[plot](RESULTS["named"](), ax=ax) is ax
    assert len(pyplot.get_fignums()) == 1


def test_terms_on_their_own_scales():
    first, second = boot_ci(boot(city, "x ~ u", 999, rng=1), type="perc").plot(separate=True)
    assert first.get_xlim() != second.get_xlim()


def test_many_terms_get_few_labels():
    b = boot(np.random.default_rng(1).normal(size=(9, 200)), lambda x: x.mean(axis=0), 99, rng=1)
    assert len(boot_ci(b, type="perc").plot().get_yticks()) <= 60
    assert len(envelope(b).plot().get_xticks()) <= 10


def test_the_histogram_says_what_it_leaves_off():
    b = boot(np.random.default_rng(1).normal(0.3, size=20), "1 / mean(x)", 1999, rng=1)
    assert "far out" in b.plot()[0].get_title()


def test_glm_diagnostics_name_the_most_influential_row():
    g = glm_diag(lm("x ~ u", city.set_axis([f"$row^{i}^$" for i in range(10)])))
    assert g.cook.idxmax().replace("$", r"\$") in texts(g.plot())
    with pytest.raises(ValueError, match="4 axes"):
        g.plot(ax=pyplot.subplots()[1])


def test_nothing_to_plot_is_an_error():
    b = boot(np.ones(9), lambda x: np.nan, 9)
    for result in (b, jack_after_boot(b), glm_diag(lm("x ~ u", city[:2]))):
        with pytest.raises(ValueError, match="to plot"):
            result.plot()
