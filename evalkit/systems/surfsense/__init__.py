"""SurfSense, over HTTP, in both of its dialects."""

from evalkit.systems.surfsense.system import SurfSense

__all__ = ["SurfSense"]
