"""Random faults, kills, resumes and sweeps, held against the server's own count of what it billed."""

import json
import random
import threading
import time
from collections import Counter
from pathlib import Path

from tests.support.product import posix, questions, start
from tests.support.router import completion, number_of
from tests.support.servers import DROP, Answer

BOUND = 0.01  # of one call: ten tokens at $1,000 a million, and input is free
PRICE = ["model.price.input=0", "model.price.output=1000", "model.max_tokens=10"]
TIMEOUT_S = 1.5
FAULTS = {
    "429": 3,
    "500": 3,
    "dropped": 2,
    "dropped when billed": 2,
    "empty": 2,
    "unreadable": 2,
    "slow": 0.3,
}


class Biller:
    """A model server that fails at random, bills as a provider does, and can kill its client mid-call."""

    def __init__(self, generator, cost, fault_rate):
        self._random, self._cost, self._fault_rate = generator, cost, fault_rate
        self._lock, self._killed = threading.Lock(), threading.Event()
        self.billed = 0.0
        self.answers = Counter()  # by model and question, those that it sent in good time
        self.victim, self.kill_after = None, None  # a process, and how many more calls it gets answers to

    def __call__(self, request):
        if request.method == "GET":
            return {"data": []}
        model, number = request.json["model"], number_of(request.json)
        with self._lock:
            # No client can allow for a cost above the stated price until it has seen one.
            has_shown_a_cost = any(name == model for name, _ in self.answers)
            fate = self._fate() if has_shown_a_cost else "answer"
            cost = self._cost * self._random.uniform(0.95, 1)
            self.billed += 0 if fate in ("429", "500", "dropped") else cost
            self.answers[model, number] += fate == "answer"
        return self._respond(fate, cost)

    def _fate(self):
        if self.kill_after is not None:
            self.kill_after -= 1
            if self.kill_after == -1:  # the other calls get a moment to join this one
                threading.Timer(0.2, self._kill).start()
            if self.kill_after < 0:
                return "held"
        if self._random.random() < self._fault_rate:
            return self._random.choices(list(FAULTS), list(FAULTS.values()))[0]
        return "answer"

    def _kill(self):
        self.victim.kill()
        self._killed.set()

    def _respond(self, fate, cost):
        if fate == "held":
            self._killed.wait(30)
        time.sleep(2 * TIMEOUT_S if fate == "slow" else 0.01)
        return {
            "answer": completion("A", cost),
            "empty": completion("", cost),
            "unreadable": Answer(json.dumps(completion("A", cost))[:40]),
            "429": Answer("Slow down.", 429),
            "500": Answer("Broken.", 500),
        }.get(fate, DROP)

    def serve(self, *arguments, kill_after=None):
        """Run one command to its end or its death, and return its exit status."""
        self._killed.clear()
        self.kill_after, self.victim = kill_after, start(*arguments)
        errors = self.victim.communicate()[1]
        assert "Traceback" not in errors, errors
        if self.kill_after is not None and self.kill_after < 0:
            self._killed.wait()
        return self.victim.returncode


def pytest_generate_tests(metafunc):
    """Every four seeds cover a run and a sweep, each with a true price and with one that is too low."""
    metafunc.parametrize("seed", range(24) if metafunc.config.getoption("whole") else [1, 2])


@posix
def test_the_cap_holds_the_bill_is_true_and_nothing_is_bought_twice(serve, seed):
    generator = random.Random(seed)
    jobs, overrun = (1, generator.choice([2, 3]))[seed % 2], (1, 3)[seed // 2 % 2]
    concurrency, cases, cost = generator.choice([4, 8]), generator.randint(90, 120) // jobs, BOUND * overrun
    biller = Biller(generator, cost, fault_rate=generator.choice([0.05, 0.25]))
    command = [
        *questions(cases),
        *["model=openai-compatible", f"model.base_url={serve(biller).url}", *PRICE],
        *(["-m", f"model.name={','.join('abc'[:jobs])}"] if jobs > 1 else ["model.name=a"]),
        *[f"run.concurrency={concurrency}", f"run.retry.timeout_s={TIMEOUT_S}", "run.retry.backoff_s=0.002"],
        *["hydra.run.dir=r", "hydra.sweep.dir=r"],
    ]
    first_cap, second_cap = (cost * generator.uniform(*calls) for calls in ((35, 45), (65, 80)))
    steps = [
        (generator.choice([None, first_cap]), generator.randint(3, 12)),
        (first_cap, None),
        (second_cap, generator.choice([None, generator.randint(1, 10)])),
        (second_cap, None),
        (1000 * cost, None),
    ]
    kills = 0
    for cap, kill_after in steps:
        status = biller.serve(*command, *([f"run.budget_usd={cap}"] if cap else []), kill_after=kill_after)
        command, kills = ["resume", "r"], kills + (status < 0)
        assert cap is None or biller.billed <= cap
        assert sum(biller.answers.values()) - len(+biller.answers) <= kills * concurrency
        if status >= 0:
            report = json.loads(Path("r/report.json").read_bytes())
            assert (
                report["billed_usd"] - 1e-9
                <= biller.billed
                <= report["billed_usd"] + report["assumed_usd"] + 1e-9
            )
            # Nor may it be safe by being idle: it stops only with most of the cap billed or assumed.
            assert report["complete"] or report["billed_usd"] + report["assumed_usd"] > min(
                cap - 8 * cost, 90 * cost
            )
    if status != 0:  # a case that was unlucky every time
        status = biller.serve("resume", "r")
    assert (status, len(+biller.answers), kills > 0) == (0, jobs * cases, True)
