import pytest

from lab import image
from lab.guest import Guest
from lab.rig import Rig


@pytest.fixture
def lab(tmp_path, cli, workspace):
    """A fresh guest as the target `lab`. Whatever the test does, it must end as it began."""
    if not image.is_built():
        pytest.fail("The lab guest is not built. Run `make lab`.")
    with Guest(image.folder(), tmp_path / "guest") as guest:
        rig = Rig(guest, cli, workspace, tmp_path)
        try:
            yield rig
        finally:
            rig.end_runners()
            print(rig.log())
        rig.assert_as_found()
