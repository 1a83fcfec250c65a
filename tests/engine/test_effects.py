"""Which keys may change in a run's own folder: each field declares it, and a name decides nothing."""

import pytest

from tests.support.product import questions, write

OUR_NAMES = ["price", "concurrency", "timeout_s", "retry", "page_offset", "checks"]


@pytest.fixture
def service(serve):
    server = serve(lambda request: {"answer": "A"})
    return [*questions(2), "scenario=single", "system=http", f"system.url={server.url}", "system.version=1"]


@pytest.mark.parametrize("verb", ["resume", "rescore"])
@pytest.mark.parametrize("name", OUR_NAMES)
def test_a_users_key_is_never_taken_for_ours(run, cli, service, name, verb):
    key = f"system.body.filter.{name}"
    folder = run(*service, f"+{key}=low").folder
    assert f"{key} was 'low', now 'high'" in cli(verb, folder, f"{key}=high", status=2).err


def test_a_models_price_may_change_but_not_one_in_its_request(run, cli, router):
    folder = run(*questions(2), "+model.extra_body.price.input=1").folder
    cli("resume", folder, "model.price.input=2", "model.price.output=2", "run.concurrency=1", status=0)
    assert "model.extra_body.price.input was 1" in cli("resume", folder, "model.extra_body.price.input=2").err
    assert len(router.chats) == 2


def test_scoring_may_change_in_a_rescore_alone(run, cli, service):
    folder = run(*service).folder
    assert "benchmark.metric" in cli("resume", folder, "benchmark.metric=contains_answer", status=2).err
    rescored = cli("rescore", folder, "benchmark.metric=contains_answer", folder=folder, status=0)
    assert rescored.report["primary_metric"] == "contains_answer"


def test_a_plugin_declares_its_own_fields(run, cli):
    write(
        "declaring_plugin.py",
        """
from evalkit.records import Reply
from evalkit.settings import RunningOnly
from evalkit.systems import System

class Shop(System):
    price: int = 1
    patience_s: RunningOnly[float] = 30

    async def answer(self, question, turn):
        return Reply("A")
""",
    )
    folder = run(*questions(2), "scenario=single", "system._target_=declaring_plugin.Shop").folder
    cli("resume", folder, "system.patience_s=60", status=0)
    assert "system.price was 1, now 2" in cli("resume", folder, "system.price=2", status=2).err
