"""What each config key means, from the docstring under its field.

The source is parsed only when the schema or the manual's reference is built, so a run pays nothing for it.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise

from evalkit.settings import Settings


def describe(cls: type[Settings], field: str) -> str | None:
    """The docstring under a field, on one line. A subclass that only changes the default inherits it."""
    found = (_field_docstrings(base).get(field) for base in cls.__mro__ if issubclass(base, Settings))
    return next(filter(None, found), None)


@cache
def _field_docstrings(cls: type[Settings]) -> dict[str, str]:
    module = ast.parse(inspect.getsource(inspect.getmodule(cls) or cls))
    [body] = [
        node.body for node in module.body if isinstance(node, ast.ClassDef) and node.name == cls.__name__
    ]
    docstrings = {}
    for statement, following in pairwise(body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings
