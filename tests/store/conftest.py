import pytest

from tests.support.valkey import valkey_server


@pytest.fixture
def valkey():
    with valkey_server() as server:
        yield server


@pytest.fixture(params=["memory", "valkey"])
def backend(request):
    """The settings that choose each backend in turn."""
    return {"CACHE_URL": request.getfixturevalue("valkey").url} if request.param == "valkey" else {}
