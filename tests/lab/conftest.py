from contextlib import ExitStack

import pytest

from lab import image, uefi
from lab.guest import ONE_CPU, Guest
from lab.rig import Rig

CONTROLS = "+spec-ctrl,+stibp,+ssbd,+md-clear,x-force-features=on"
SKYLAKE = ("-cpu", f"Nehalem,{CONTROLS},model=85,stepping=4")
"""The kernel sees and uses these controls, though they cost nothing in the emulator."""


class Stock:
    """Boots are dear, so a guest serves until a test leaves it changed."""

    def __init__(self, tmp_path_factory):
        self._folders = tmp_path_factory
        self._running = ExitStack()
        self._guest = self._kind = None

    def guest(self, kind):
        if self._guest is None or kind != self._kind:
            self.discard()
            fresh = Guest(
                image.folder(),
                self._folders.mktemp("guest"),
                options={"bios-with-smt": (), "skylake": SKYLAKE}.get(kind, ONE_CPU),
                drives=uefi.drives(kind) if kind in uefi.INSTALL else None,
            )
            self._guest, self._kind = self._running.enter_context(fresh), kind
        return self._guest

    def discard(self):
        self._guest = None
        self._running.close()


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    if not (image.is_built() and uefi.is_built()):
        pytest.fail("The lab guests are not built. Run `make lab`.")
    yield (made := Stock(tmp_path_factory))
    made.discard()


@pytest.fixture
def kind():
    """Which guest a module's tests get: bios, bios-with-smt, skylake, uefi or systemd-boot."""
    return "bios"


@pytest.fixture
def lab(kind, stock, tmp_path, cli, workspace):
    """The guest as the target `lab`. Whatever the test does, it must end as it began."""
    try:
        rig = Rig(stock.guest(kind), cli, workspace, tmp_path)
        yield rig
        rig.end_runners()
        print(rig.log())
        rig.assert_as_found()
    except BaseException:
        stock.discard()
        raise
