"""The reference that is made from the code."""

import importlib
import pkgutil

import evalkit
from evalkit.config.descriptions import describe
from evalkit.settings import Settings
from tools.build_reference import pages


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


def test_the_committed_pages_are_up_to_date():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "Rebuild docs/reference/ with: python -m tools.build_reference"
