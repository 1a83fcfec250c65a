import pytest

from tests.support.surfsense import EMAIL, PASSWORD, FakeSurfSense


@pytest.fixture(params=["searchspaces", "workspaces"])
def fake(request, monkeypatch):
    server = FakeSurfSense(request.param)
    server.dialect = request.param
    for name, value in {"API_BASE": server.url, "USER_EMAIL": EMAIL, "USER_PASSWORD": PASSWORD}.items():
        monkeypatch.setenv(f"SURFSENSE_{name}", value)
    yield server
    server.close()
