"""The reference that is made from the code."""

import importlib
import pkgutil

import evalkit
from evalkit.config.descriptions import describe
from evalkit.settings import Settings


def subclasses(cls):
    return {found for child in cls.__subclasses__() for found in (child, *subclasses(child))}


def test_every_key_has_a_description():
    for module in pkgutil.walk_packages(evalkit.__path__, "evalkit."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    ours = [cls for cls in subclasses(Settings) if cls.__module__.startswith("evalkit.")]
    fields = [(cls, name) for cls in ours for name in cls.model_fields]
    assert len(fields) > 300
    missing = sorted(f"{cls.__name__}.{name}" for cls, name in fields if not describe(cls, name))
    assert not missing, "Put a one-sentence docstring on the line under each of these fields."
