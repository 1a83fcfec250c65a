import gc
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from filelock import FileLock
from hypothesis import settings

from evalkit.cli import main
from evalkit.cli.commands import evalkit as program
from evalkit.models import services
from tests.support.mock import Mock
from tests.support.product import COMMAND, Ran, needs, shared, write
from tests.support.providers import SERVERS
from tests.support.router import KEY, Router
from tests.support.servers import Answer, Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
_MACHINE = dict(os.environ)
_OUR_VARIABLES = (
    "EVAL_",
    "SURFSENSE_",
    "OPENROUTER_",
    "OPENAI_",
    "AZURE_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "AWS_",
    "CO_",
    "COHERE_",
)
_ADDRESSES = [found.url_variable for found in vars(services).values() if isinstance(found, services.Service)]


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run the slowest tests on all of their cases")
    parser.addoption("--update-docs", action="store_true", help="write commands' new output into the manual")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("whole"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("only_whole")])
        items[:] = [item for item in items if not item.get_closest_marker("only_whole")]


def pytest_collection_finish():
    # The tests import very many objects, which every full collection would otherwise search again.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture
def whole(request):
    return request.config.getoption("whole")


@pytest.fixture(scope="session")
def dead_end():
    server = Server(lambda request: Answer("Tests stay on loopback.", 403))
    yield server.url
    server.close()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, dead_end):
    """An empty project folder, from which every default URL leads to a loopback server."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(_OUR_VARIABLES)]:
        monkeypatch.delenv(name)
    for name in (*_ADDRESSES, "SURFSENSE_API_BASE", "https_proxy", "http_proxy"):
        monkeypatch.setenv(name, dead_end)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    before = set(os.environ)
    yield tmp_path
    for name in set(os.environ) - before:  # what a .env file brought in
        del os.environ[name]


@pytest.fixture
def machine_env():
    """The machine's own environment, for installing packages and fetching test models."""
    return dict(_MACHINE)


@pytest.fixture
def serve():
    servers = []
    yield lambda respond: servers.append(Server(respond)) or servers[-1]
    for server in servers:
        server.close()


@pytest.fixture
def mock():
    mocks = []
    yield lambda *flags: mocks.append(Mock(*flags)) or mocks[-1]
    for server in mocks:
        server.close()


@pytest.fixture
def router(monkeypatch):
    server = Router()
    monkeypatch.setenv("OPENROUTER_BASE_URL", server.url)
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    yield server
    server.close()


@pytest.fixture
def provider(monkeypatch):
    """Starts a provider's server, by its option under `direct/`, and sets the provider's usual variables."""
    servers = []

    def start(option):
        servers.append(server := SERVERS[option]())
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        return server

    yield start
    for server in servers:
        server.close()
        assert not server.faults, server.faults[0]


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. It prints its whole report, unless `brief`."""

    def call(*arguments, folder=None, status=None, brief=False):
        capsys.readouterr()
        words = [str(item) for item in arguments]
        command = program.commands.get(next((word for word in words if word != "-m"), ""))
        takes_full = (
            any(p.name == "full" for p in command.params) if command else any("=" in w for w in words)
        )
        words += ["--full"] if takes_full and not brief else []
        ran = Ran(main(words), *capsys.readouterr(), folder and Path(folder))
        assert status is None or ran.status == status, ran.err + ran.out
        return ran

    return call


@pytest.fixture
def run(cli):
    """Run or sweep into a new folder, with short waits between retries, and expect an exit status."""
    numbers = itertools.count()

    def call(*arguments, status=0, folder=None, brief=False):
        folder = folder or f"outputs/run{next(numbers)}"
        places = [f"hydra.run.dir={folder}", f"hydra.sweep.dir={folder}"]
        return cli(
            *arguments, "run.retry.backoff_s=0.002", *places, folder=folder, status=status, brief=brief
        )

    return call


@pytest.fixture(scope="session")
def common(tmp_path_factory):
    """A folder that all test processes share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if os.environ.get("PYTEST_XDIST_WORKER") else own


@pytest.fixture
def demo(project, common):
    """The demo's overrides, with its PDFs already read into this project's store."""
    with FileLock(common / "demo.lock"):
        if not (common / "demo").exists():
            (common / "demo").mkdir()
            subprocess.run(
                [*COMMAND, "+benchmark=demo"], cwd=common / "demo", check=True, capture_output=True
            )
    shutil.copytree(common / "demo/outputs/store", project / "outputs/store", dirs_exist_ok=True)
    return ["+benchmark=demo"]


@pytest.fixture
def mirage(run, common):
    """GPT-4's published replies to all of MIRAGE, with retrieval (rag) and without (baseline), scored once."""
    replies, folder, printed = shared("mirage/predictions"), common / "mirage", common / "mirage.txt"
    with FileLock(common / "mirage.lock"):
        if not printed.exists():
            ran = run(
                "+benchmark=mirage",
                f"benchmark.path={shared('mirage')}",
                *("scenario=versus", "system=recorded", "baseline_system=recorded"),
                f"system.path={replies}/gpt-4-32k.rag_32.jsonl",
                f"baseline_system.path={replies}/gpt-4-32k.cot.jsonl",
                folder=folder,
            )
            write(printed, ran.out)
    return Ran(0, printed.read_text(encoding="utf-8"), "", folder)


@pytest.fixture
def browse(dead_end):
    """Opens a folder's report in Chromium. A script error, or anything that the page tries to load, fails the test."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    needs(program, "chromium is not on PATH")
    errors, started = [], []

    def open_report(place, address="", **options):
        if not started:  # only now, since it keeps an event loop running in this thread
            playwright = sync_playwright().start()
            started.extend(
                [playwright, playwright.chromium.launch(executable_path=program, proxy={"server": dead_end})]
            )
        page = started[1].new_page(**{"viewport": {"width": 1400, "height": 900}} | options)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        file = Path(place) if str(place).endswith(".html") else Path(place, "report.html")
        page.goto(file.resolve().as_uri() + address)
        page.wait_for_selector("#cases[aria-busy=false], #figures:last-child", state="attached")
        return page

    open_report.errors = errors
    yield open_report
    if started:
        started[0].stop()
    assert errors == []


@pytest.fixture
def bot(serve):
    """Starts a service, and describes it in conf/system/."""

    def make(respond, name="bot", **settings):
        server = serve(respond)
        settings = {"defaults": ["http"], "body": {"q": "{{ question }}"}} | settings
        write(
            f"conf/system/{name}.yaml",
            yaml.safe_dump(settings | {"url": server.url + settings.get("url", "/chat")}),
        )
        return server

    return make
