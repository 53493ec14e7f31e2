import pytest


@pytest.fixture
def root(protected_folder):
    return protected_folder
