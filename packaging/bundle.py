"""Builds the self-contained Linux bundle: `python packaging/bundle.py FOLDER`."""

import platform
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import PyInstaller.__main__

from pgtoll import __version__

ROOT = Path(__file__).resolve().parents[1]
APP_ID = "pgtoll"
# Imported by name at run time, where PyInstaller cannot see it.
_HIDDEN = (
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "matplotlib.backends.backend_svg",
    "qtawesome",
    "sqlalchemy.dialects.sqlite",
)
_UNUSED = ("tkinter", "pytest", "mypy", "hypothesis", "pyqtgraph.examples", "pyqtgraph.opengl")


def _own_modules() -> list[str]:
    paths = (path.relative_to(ROOT / "app") for path in (ROOT / "app/pgtoll").rglob("*.py"))
    return [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]


def build(folder: Path) -> Path:
    """Gives the archive. The unpacked bundle stands beside it."""
    with tempfile.TemporaryDirectory() as work:
        # An editable install maps the resources through a hook that PyInstaller does not follow.
        source = Path(work, "source")
        shutil.copytree(ROOT / "app/pgtoll", source / "pgtoll")
        shutil.copytree(ROOT / "resources", source / "pgtoll/resources")
        (source / "launch.py").write_text("from pgtoll.__main__ import main\n\nmain()\n")
        generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
        PyInstaller.__main__.run(
            [
                str(source / "launch.py"),
                *("--name", "pgtoll", "--noconfirm", "--log-level", "WARN"),
                *("--distpath", str(folder), "--workpath", work, "--specpath", work),
                f"--paths={source}",
                f"--add-data={source}/pgtoll/resources:pgtoll/resources",
                # Alembic reads migrations as files.
                f"--add-data={source}/pgtoll/store/migrations:pgtoll/store/migrations",
                f"--add-binary={generator}:.",
                *(f"--hidden-import={name}" for name in (*_HIDDEN, *_own_modules())),
                *(f"--exclude-module={name}" for name in _UNUSED),
            ]
        )
    bundle = folder / "pgtoll"
    for name, place in (
        (f"packaging/{APP_ID}.desktop", f"share/applications/{APP_ID}.desktop"),
        (f"packaging/{APP_ID}.metainfo.xml", f"share/metainfo/{APP_ID}.metainfo.xml"),
        ("resources/icon.svg", f"share/icons/hicolor/scalable/apps/{APP_ID}.svg"),
        ("packaging/install.sh", "install.sh"),
        ("LICENSE", "LICENSE"),
    ):
        (bundle / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, bundle / place)
    stem = folder / f"pgtoll-{__version__}-linux-{platform.machine()}"
    return Path(shutil.make_archive(str(stem), "gztar", folder, "pgtoll"))


if __name__ == "__main__":
    print(build(Path(sys.argv[1]).resolve()))
