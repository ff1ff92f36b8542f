import pytest

from cartpole_core.ui.session import Session


@pytest.fixture
def pages():
    return Session()


@pytest.fixture
def reloaded():
    """The view that a new session gets from another's address."""

    def reload(pages, name):
        address, view = getattr(pages, name).address(), getattr(Session(), name)
        view.adopt(address)
        view.settle()
        assert view.address() == address
        return view

    return reload
