from contextlib import ExitStack

import pytest

from lab import image
from lab.guest import Guest
from lab.rig import Rig


class Stock:
    """Boots are dear, so a guest serves until a test leaves it changed."""

    def __init__(self, tmp_path_factory):
        self._folders = tmp_path_factory
        self._running = ExitStack()
        self._guest = None

    def guest(self):
        if self._guest is None:
            fresh = Guest(image.folder(), self._folders.mktemp("guest"))
            self._guest = self._running.enter_context(fresh)
        return self._guest

    def discard(self):
        self._guest = None
        self._running.close()


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    if not image.is_built():
        pytest.fail("The lab guest is not built. Run `make lab`.")
    yield (made := Stock(tmp_path_factory))
    made.discard()


@pytest.fixture
def lab(stock, tmp_path, cli, workspace):
    """The guest as the target `lab`. Whatever the test does, it must end as it began."""
    try:
        rig = Rig(stock.guest(), cli, workspace, tmp_path)
        yield rig
        rig.end_runners()
        print(rig.log())
        rig.assert_as_found()
    except BaseException:
        stock.discard()
        raise
