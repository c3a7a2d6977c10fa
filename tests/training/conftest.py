import pytest
from planted import planted_release


@pytest.fixture(scope="session")
def planted(made_once):
    return planted_release(made_once)
