"""The algebra of formulas: from a syntax tree to terms in R's order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

from pyboot.language import Call, Constant, Mentions, Name, Node, mentions, name, parse, walk

# Crossing terms multiplies their number, so a short formula could otherwise run for hours.
MAX_TERMS = 5_000
# A loop or a statistic fits the same few formulas again and again.
CACHED_FORMULAS = 512

_Terms = list[frozenset[str]]


@dataclass(frozen=True)
class Terms:
    """An expanded formula. Each term is the texts of the variables that it multiplies.

    `predictors` has those variables by their text. `removed` are the ones that no term kept.
    """

    text: str
    response: Node
    intercept: bool
    terms: tuple[tuple[str, ...], ...]
    predictors: dict[str, Node]
    offsets: tuple[Node, ...]
    removed: tuple[Node, ...]

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        """The variables that a prediction needs."""
        return (*self.predictors.values(), *self.offsets)

    @cached_property
    def names(self) -> Mentions:
        return mentions((self.response, *self.inputs))

    def has_margins(self, variable: str) -> bool:
        """Whether each term with `variable` is also in the model without it."""
        present = {frozenset(term) for term in self.terms}
        if self.intercept:
            present.add(frozenset())
        return all(term - {variable} in present for term in present)


def is_formula(source: str) -> bool:
    tree = parse(source)
    return isinstance(tree, Call) and tree.function == "~"


@lru_cache(maxsize=CACHED_FORMULAS)
def expand(source: str, columns: tuple[str, ...]) -> Terms:
    """Expand a formula, in which `.` stands for `columns` less those of the response."""
    tree = parse(source)
    if not (isinstance(tree, Call) and tree.function == "~" and len(tree.args) == 2):
        raise ValueError(f"formula must look like 'y ~ x', not {source!r}.")
    response, right = tree.args
    if isinstance(response, Call) and response.function == "+" and len(response.args) > 1:
        raise ValueError(f"Write the response as I({response.text}): a model has only one.")
    in_response = {node.name for node in walk(response) if isinstance(node, Name)}
    algebra = _Algebra([column for column in columns if column not in in_response])
    found = sorted((t for t in algebra.terms(right) if t != {response.text}), key=len)
    order = {text: i for i, text in enumerate([response.text, *algebra.variables])}
    terms = tuple(tuple(sorted(term, key=order.__getitem__)) for term in found)
    used = set().union(*terms)
    _refuse_row_labels(source, used)
    return Terms(
        tree.text,
        response,
        algebra.intercept,
        terms,
        {text: node for text, node in algebra.variables.items() if text in used},
        tuple(algebra.offsets.values()),
        tuple(node for text, node in algebra.variables.items() if text not in used),
    )


def _refuse_row_labels(source: str, used: set[str]) -> None:
    """Refuse a `.` that takes in the index which `to_csv` wrote without a header."""
    if "`Unnamed: 0`" in used and "Unnamed: 0" not in source:
        raise ValueError(
            "The . takes in the column 'Unnamed: 0', which had no header and is likely the row "
            "labels. Read the file with index_col=0, or write - `Unnamed: 0`."
        )


class _Algebra:
    """Expands a right-hand side, and collects its variables, offsets and intercept on the way."""

    def __init__(self, dot: list[str]) -> None:
        self.dot = dot
        self.intercept = True
        self.variables: dict[str, Node] = {}
        self.offsets: dict[str, Node] = {}

    def terms(self, node: Node, adding: bool = True) -> _Terms:
        match node:
            case Constant(value=0 | 1 as value):
                self.intercept = bool(value) == adding
                return []
            case Constant():
                raise ValueError(f"{node.text} cannot be a term. Put arithmetic inside I().")
            case Name(text="."):
                return _distinct(self.variable(name(column)) for column in self.dot)
            case Call(function="offset"):
                self.offsets[node.text] = node
                return []
            case Call(function="(" | "+", args=args):
                return _distinct(term for arg in args for term in self.terms(arg, adding))
            case Call(function="-", args=args):
                kept = self.terms(args[0], adding) if len(args) > 1 else []
                gone = {t for arg in args[len(args) > 1 :] for t in self.terms(arg, not adding)}
                return [term for term in kept if term not in gone]
            case Call(function="^"):
                return self.power(node)
            case Call(function=operator, args=args) if operator in _PRODUCTS:
                return reduce(_PRODUCTS[operator], [self.operand(arg, node) for arg in args])
            case Call(function="|" | "~") if not _is_condition(node):
                raise ValueError(
                    f"{node.text} cannot be a term: there are no random effects, "
                    "and a logical 'or' goes inside I()."
                )
        return [self.variable(node)]

    def variable(self, node: Node) -> frozenset[str]:
        self.variables.setdefault(node.text, node)
        return frozenset([node.text])

    def operand(self, node: Node, product: Call) -> _Terms:
        if isinstance(node, Constant) or not (terms := self.terms(node)):
            raise ValueError(
                f"In a formula, {product.text} is no arithmetic. Write I({product.text})."
            )
        return terms

    def power(self, node: Call) -> _Terms:
        base, exponent = self.terms(node.args[0]), node.args[1]
        order = exponent.value if isinstance(exponent, Constant) else None
        has_dot = name(".") in walk(node)
        if not isinstance(order, int) or order < 1 or (len(base) < 2 and not has_dot):
            raise ValueError(
                f"In a formula, {node.text} crosses terms and is no power. Write I({node.text})."
            )
        return reduce(_interact, [base] * (min(order, len(base)) - 1), base)


def _is_condition(node: Node) -> bool:
    """Whether it is plainly logical, as against a random effect such as `(x | g)`."""
    if not isinstance(node, Call):
        return False
    if node.function in ("|", "("):
        return all(map(_is_condition, node.args))
    return node.function in ("<", "<=", ">", ">=", "==", "!=", "%in%", "&", "!")


def _distinct(terms: Iterable[frozenset[str]]) -> _Terms:
    found: dict[frozenset[str], None] = {}
    for term in terms:
        found[term] = None
        if len(found) > MAX_TERMS:
            raise ValueError(f"The formula has more than {MAX_TERMS:,} terms, which is the limit.")
    return list(found)


def _interact(left: _Terms, right: _Terms) -> _Terms:
    return _distinct(one | other for one in left for other in right)


def _within(inner: _Terms, outer: _Terms) -> _Terms:
    return _interact(inner, [frozenset().union(*outer)])


_PRODUCTS: dict[str, Callable[[_Terms, _Terms], _Terms]] = {
    ":": _interact,
    "*": lambda left, right: _distinct([*left, *right, *_interact(left, right)]),
    "/": lambda left, right: _distinct([*left, *_within(right, left)]),
    "%in%": _within,
}
