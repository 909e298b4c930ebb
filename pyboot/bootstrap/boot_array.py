"""`boot_array`."""

import numpy as np

from pyboot.bootstrap.arguments import as_bootstrap
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.schemes.series import Blocks
from pyboot.checks import Array, must_fit
from pyboot.spelling import python_spelling


@python_spelling
def boot_array(b: Bootstrap, indices: bool | None = None) -> Array:
    """The resamples of a bootstrap, drawn again.

    Parameters
    ----------
    b : Bootstrap
    indices : bool, optional
        Give each resample's positions instead of each unit's frequency. As in R, that is the
        default for `tsboot` alone.

    Returns
    -------
    numpy.ndarray
        A row for each replicate. The units are the rows that were kept, or the clusters in
        sorted order. A Bayesian bootstrap has weights for frequencies, and no positions.

    Examples
    --------
    >>> from pyboot import boot, set_seed
    >>> set_seed(1)
    >>> boot_array(boot([2, 3, 5, 7], "mean(x)", 2))
    array([[1, 1, 2, 0],
           [2, 0, 1, 1]])
    """
    if not as_bootstrap(b).scheme.resamples_rows:
        raise ValueError(f"boot_array needs resampled rows, and sim={b.sim!r} draws none.")
    if indices is None:
        indices = isinstance(b.scheme, Blocks)
    if indices and b.sim == "bayesian":
        raise ValueError("indices=True cannot go with sim='bayesian', which draws weights.")
    must_fit(f"The array of R={b.R:,} resamples", 8 * b.R * b.scheme.width, "Lower R.")
    convert = b.scheme.positions if indices else b.scheme.frequencies
    drawn = np.concatenate([convert(draws) for draws in b.replay()])
    return drawn if drawn.dtype.kind == "f" else drawn.astype(np.intp, copy=False)
