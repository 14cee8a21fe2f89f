"""A test suite whose fixture hashes a password at full strength for every test."""
import os

import accounts
import pytest


@pytest.fixture
def database():
    database = accounts.connect()
    accounts.add_user(database, "first", "secret")
    return database


@pytest.mark.parametrize("size", range(int(os.environ.get("CASES", 300))))
def test_a_profile_is_kept(database, size):
    accounts.set_profile(database, "first", scores=list(range(size)))
    assert accounts.profile_of(database, "first") == {"scores": list(range(size))}
