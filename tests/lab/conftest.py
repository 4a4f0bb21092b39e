import pytest

from lab import image
from lab.guest import Guest


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """A freshly booted guest whose PostgreSQL answers, shared by a module's tests."""
    if not image.is_built():
        pytest.fail("The lab guest is not built. Run `make lab`.")
    with Guest(image.folder(), tmp_path_factory.mktemp("guest")) as started:
        started.wait_until("pg_isready -q")
        yield started


@pytest.fixture
def lab(guest, cli):
    """The guest, registered as the target `lab` with reboots allowed."""
    cli("target", "add", "lab", *guest.target_options)
    return guest
