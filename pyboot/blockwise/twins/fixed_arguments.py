"""Operations that are free of side effects, and so may be used on what no resample changes."""

from pyboot.blockwise.tracing.vocabulary import functions, methods

functions("builtins", "str divmod sorted")
functions("math", "comb factorial gamma lgamma erf")
functions(
    "numpy",
    "arange linspace logspace zeros ones empty full eye identity zeros_like ones_like empty_like "
    "full_like triu_indices tril_indices unique argsort nonzero flatnonzero bincount searchsorted "
    "isclose allclose array_equal meshgrid outer int64 int32 float32 bool_ ndarray finfo",
)
functions("pandas", "Index Categorical get_dummies to_datetime qcut unique factorize")
methods("result", "__getitem__ __iter__")
methods(
    "ndarray Series DataFrame Index ExtensionArray",
    "unique argsort nonzero searchsorted sort_values idxmin idxmax groupby value_counts describe "
    "drop_duplicates duplicated equals get_loc get_indexer difference isin tolist to_list "
    "__iter__ __contains__",
)
