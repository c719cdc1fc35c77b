import pytest

from tests.support.audit import Audit


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "logs").mkdir()
    return Audit(tmp_path / "logs/audit.log")
