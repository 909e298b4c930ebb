"""Fits against the certified values of NIST's Statistical Reference Datasets (public domain).

The data are Norris's and Pontius's (NIST), Eberhardt's (NoInt1, NIST), Filippelli's (NIST),
Longley's (1967) and Wampler's (1970). See https://www.itl.nist.gov/div898/strd/.
"""

import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import longley

from pyboot import lm
from pyboot.engine.weights import Weights
from pyboot.models.refits import Solver


def numbers(text):
    return np.array(text.split(), dtype=float)


def polynomial(degree, x, y):
    powers = "".join(f" + I(x^{power})" for power in range(2, degree + 1))
    return f"y ~ x{powers}", pd.DataFrame({"x": x, "y": y})


NORRIS_X = """0.2 337.4 118.2 884.6 10.1 226.5 666.3 996.3 448.6 777.0 558.2 0.4 0.6 775.5 666.9
338.0 447.5 11.6 556.0 228.1 995.8 887.6 120.2 0.3 0.3 556.8 339.1 887.2 999.0 779.0 11.1 118.3
229.2 669.1 448.9 0.5"""
NORRIS_Y = """0.1 338.8 118.1 888.0 9.2 228.1 668.5 998.5 449.1 778.9 559.2 0.3 0.1 778.1 668.8
339.3 448.9 10.8 557.7 228.3 998.0 888.8 119.6 0.3 0.6 557.6 339.3 888.0 998.5 778.9 10.2 117.6
228.9 668.4 449.2 0.2"""
PONTIUS_Y = """.11019 .21956 .32949 .43899 .54803 .65694 .76562 .87487 .98292 1.09146 1.20001
1.30822 1.41599 1.52399 1.63194 1.73947 1.84646 1.95392 2.06128 2.16844 .11052 .22018 .32939 .43886
.54798 .65739 .76596 .87474 .98300 1.09150 1.20004 1.30818 1.41613 1.52408 1.63159 1.73965 1.84696
1.95445 2.06177 2.16829"""
FILIP_X = """6.860120914 4.324130045 4.358625055 4.358426747 6.955852379 6.661145254 6.355462942
6.118102026 7.115148017 6.815308569 6.519993057 6.204119983 5.853871964 6.109523091 5.79832982
5.482672118 5.171791386 4.851705903 4.517126416 4.143573228 3.709075441 3.499489089 6.300769497
5.953504836 5.642065153 5.031376979 4.680685696 4.329846955 3.928486195 8.56735134 8.363211311
8.107682739 7.823908741 7.522878745 7.218819279 6.920818754 6.628932138 6.323946875 5.991399828
8.781464495 8.663140179 8.473531488 8.247337057 7.971428747 7.676129393 7.352812702 7.072065318
6.774174009 6.478861916 6.159517513 6.835647144 6.53165267 6.224098421 5.910094889 5.598599459
5.290645224 4.974284616 4.64454848 4.290560426 3.885055584 3.408378962 3.13200249 8.726767166
8.66695597 8.511026475 8.165388579 7.886056648 7.588043762 7.283412422 6.995678626 6.691862621
6.392544977 6.067374056 6.684029655 6.378719832 6.065855188 5.752272167 5.132414673 4.811352704
4.098269308 3.66174277 3.2644011"""
FILIP_Y = """.8116 .9072 .9052 .9039 .8053 .8377 .8667 .8809 .7975 .8162 .8515 .8766 .8885 .8859
.8959 .8913 .8959 .8971 .9021 .909 .9139 .9199 .8692 .8872 .89 .891 .8977 .9035 .9078 .7675 .7705
.7713 .7736 .7775 .7841 .7971 .8329 .8641 .8804 .7668 .7633 .7678 .7697 .77 .7749 .7796 .7897 .8131
.8498 .8741 .8061 .846 .8751 .8856 .8919 .8934 .894 .8957 .9047 .9129 .9209 .9219 .7739 .7681 .7665
.7703 .7702 .7761 .7809 .7961 .8253 .8602 .8809 .8301 .8664 .8834 .8898 .8964 .8963 .9074 .9119
.9228"""
WAMPLER_X = np.arange(21.0)
WAMPLER1_Y = np.polyval(np.ones(6), WAMPLER_X)
WAMPLER3_Y = numbers("""760 -2042 2111 -1684 3888 1858 11379 17560 39287 64382 113159 175108 273291
400186 581243 811568 1121004 1506550 2002767 2611612 3369180""")
WAMPLER3_SE = numbers("""2152.32624678170 2363.55173469681 779.343524331583 101.475507550350
5.64566512170752 0.112324854679312""")


def wampler(noise):
    """Sets 3, 4 and 5 have the same errors, times 1, 100 and 10,000."""
    y = WAMPLER1_Y + noise * (WAMPLER3_Y - WAMPLER1_Y)
    return *polynomial(5, WAMPLER_X, y), np.ones(6), noise * WAMPLER3_SE


# The formula, the data, the coefficients, their standard errors, and the digits that must agree.
CERTIFIED = {
    "Norris": (
        *polynomial(1, numbers(NORRIS_X), numbers(NORRIS_Y)),
        [-0.262323073774029, 1.00211681802045],
        [0.232818234301152, 0.429796848199937e-3],
        11,
    ),
    "Pontius": (
        *polynomial(2, np.tile(150_000 * np.arange(1, 21), 2), numbers(PONTIUS_Y)),
        [0.673565789473684e-3, 0.732059160401003e-6, -0.316081871345029e-14],
        [0.107938612033077e-3, 0.157817399981659e-9, 0.486652849992036e-16],
        10,
    ),
    "NoInt1": (
        "y ~ 0 + x",
        pd.DataFrame({"x": np.arange(60, 71), "y": np.arange(130, 141)}),
        [2.07438016528926],
        [0.165289256198347e-1],
        13,
    ),
    "Longley": (
        "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR",
        longley.load_pandas().data,
        numbers("""-3482258.63459582 15.0618722713733 -0.358191792925910e-1 -2.02022980381683
        -1.03322686717359 -0.511041056535807e-1 1829.15146461355"""),
        numbers("""890420.383607373 84.9149257747669 0.334910077722432e-1 0.488399681651699
        0.214274163161675 0.226073200069370 455.478499142212"""),
        11,
    ),
    "Filip": (
        *polynomial(10, -numbers(FILIP_X), numbers(FILIP_Y)),
        numbers("""-1467.48961422980 -2772.17959193342 -2316.37108160893 -1127.97394098372
        -354.478233703349 -75.1242017393757 -10.8753180355343 -1.06221498588947
        -0.670191154593408e-1 -0.246781078275479e-2 -0.402962525080404e-4"""),
        numbers("""298.084530995537 559.779865474950 466.477572127796 227.204274477751
        71.6478660875927 15.2897178747400 2.23691159816033 0.221624321934227 0.142363763154724e-1
        0.535617408889821e-3 0.896632837373868e-5"""),
        6,
    ),
    "Wampler1": (*wampler(0), 8),
    "Wampler2": (
        *polynomial(5, WAMPLER_X, np.polyval(np.ones(6), WAMPLER_X / 10).round(5)),
        0.1 ** np.arange(6),
        np.zeros(6),
        11,
    ),
    "Wampler3": (*wampler(1), 8),
    "Wampler4": (*wampler(100), 7),
    "Wampler5": (*wampler(10_000), 5),
}


@pytest.mark.parametrize("name", CERTIFIED)
def test_the_fit_and_its_refit_have_the_certified_digits(name):
    formula, data, coef, se, digits = CERTIFIED[name]
    fit, tolerance = lm(formula, data), 10.0**-digits
    solver, ones = Solver(fit.model), Weights.ones(1, len(data))
    refits = solver.refit(ones)
    for found in (fit.coef, solver.coefficients(refits)[0]):
        np.testing.assert_allclose(found, coef, rtol=tolerance)
    for found in (fit.se, np.sqrt(solver.variances(refits, ones)[0])):
        np.testing.assert_allclose(found, se, rtol=tolerance, atol=0 if any(se) else tolerance)
