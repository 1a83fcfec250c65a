"""A stateful SurfSense, in either dialect. `test_surfsense_fake.py` holds it to the recorded traffic.

Each file adds one part of the API, with its state and routes, to the one before: routing, accounts, spaces,
documents, chat.
"""

from tests.support.surfsense.accounts import EMAIL, PASSWORD
from tests.support.surfsense.chat import FakeSurfSense
from tests.support.surfsense.routing import form_of
from tests.support.surfsense.spaces import MODELS

__all__ = ["DEMO_ON_IT", "EMAIL", "MODELS", "PASSWORD", "FakeSurfSense", "form_of"]

DEMO_ON_IT = [
    "+benchmark=demo",
    "scenario=single",
    "system=surfsense",
    "model=openai/gpt-5",
    "ingest=text",
    "run.retry.backoff_s=0.002",
]
