import pytest

from relay.errors import HttpStatusError
from relay.net.freshness import forbids_storing, retry_after
from tests.net.conftest import get

NOON = "Mon, 02 Mar 2026 12:00:00 GMT"


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("Mon, 02 Mar 2026 12:01:30 GMT", 90),
        ("Monday, 02-Mar-26 12:01:30 GMT", 90),
        ("Mon, 02 Mar 2026 11:00:00 GMT", 0),
        ("Mon, 02 Mar 99999999999 11:00:00 GMT", None),
        ("soon", None),
        ("9" * 5000, None),
    ],
)
def test_a_pause_is_a_number_or_a_date(value, seconds):
    assert retry_after({"retry-after": value, "date": NOON}) == seconds


async def test_the_pause_is_told(client, origin):
    origin.page("/", status=429, headers={"Retry-After": "120"})
    with pytest.raises(HttpStatusError, match="120 s"):
        await get(client, "/")


def test_only_no_store_forbids_storing():
    values = ("private, No-Store", "no-store,max-age=0", "no-cache", "x-no-store")
    assert [forbids_storing({"cache-control": value}) for value in values] == [True, True, False, False]
