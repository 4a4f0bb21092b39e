"""Builds the lab guest's disk: Debian 12 with GRUB, kexec, two kernels and PostgreSQL.

Run as `python -m lab.image` from tests/. It needs root or user namespaces, and no loop device.
"""

import hashlib
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import platformdirs

from lab.guest import Guest

HERE = Path(__file__).parent
PACKAGES = (
    "systemd-sysv,udev,dbus,kmod,procps,iproute2,e2fsprogs,zstd,initramfs-tools,"
    "openssh-server,sudo,postgresql,grub-pc,kexec-tools,cron,libpam-systemd,python3"
)
DISK_BYTES = 6 * 2**30
PARTITION_OFFSET_BYTES = 2**20
FIRST_BOOT = """
sudo grub-install /dev/vda
sudo update-grub
until pg_isready -q; do sleep 1; done
sudo -u postgres createuser --superuser lab
sudo -u postgres createdb --owner lab lab
"""


def folder():
    """Named after what it is built from, so that a change to the recipe rebuilds it."""
    recipe = PACKAGES + FIRST_BOOT + (HERE / "provision.sh").read_text()
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    return platformdirs.user_cache_path("pgtoll-lab", appauthor=False) / digest


def is_built():
    return (folder() / "built").exists()


def build():
    place = folder()
    place.mkdir(parents=True, exist_ok=True)
    if not (place / "tree.tar").exists():
        _make_tree(place)
    _make_disk(place)
    _install_grub(place)
    for name in ("tree.tar", "vmlinuz", "initrd.img"):
        (place / name).unlink()
    (place / "built").touch()


def _run(*command, cwd):
    subprocess.run(command, check=True, cwd=cwd, stdin=subprocess.DEVNULL)


def _make_tree(place):
    (place / "key").unlink(missing_ok=True)
    _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", "key", cwd=place)
    shutil.copy(HERE / "provision.sh", place)
    _run(
        "mmdebstrap",
        "--variant=apt",
        "--architectures=amd64",
        f"--include={PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        "--dpkgopt=path-exclude=/usr/share/doc/*",
        "--dpkgopt=path-exclude=/usr/share/locale/*",
        "--customize-hook=upload key.pub /lab-key.pub",
        "--customize-hook=upload provision.sh /provision.sh",
        '--customize-hook=chroot "$1" sh /provision.sh && rm "$1/provision.sh"',
        "--customize-hook=download /etc/ssh/ssh_host_ed25519_key.pub host-key.pub",
        "bookworm",
        "partial.tar",
        cwd=place,
    )
    (place / "partial.tar").rename(place / "tree.tar")


def _make_disk(place):
    size_bytes = DISK_BYTES - PARTITION_OFFSET_BYTES
    with (place / "disk.raw").open("wb") as disk:
        disk.truncate(DISK_BYTES)
        # A master boot record with one bootable Linux partition.
        entry = struct.pack(
            "<B3xB3xII", 0x80, 0x83, PARTITION_OFFSET_BYTES // 512, size_bytes // 512
        )
        disk.seek(446)
        disk.write(entry + bytes(48) + b"\x55\xaa")
    script = f"""
        set -eu
        PATH=$PATH:/usr/sbin:/sbin
        rm -rf tree; mkdir tree
        tar --numeric-owner -xpf tree.tar -C tree
        cp "$(ls -v tree/boot/vmlinuz-* | tail -n 1)" vmlinuz
        cp "$(ls -v tree/boot/initrd.img-* | tail -n 1)" initrd.img
        mke2fs -q -F -t ext4 -O ^orphan_file -d tree -E offset={PARTITION_OFFSET_BYTES} \\
            disk.raw {size_bytes // 1024}k
        rm -rf tree
    """
    _run("fakeroot", "sh", "-c", script, cwd=place)


def _install_grub(place):
    """QEMU supplies the first boot's kernel, and the guest installs GRUB in the usual way."""
    direct = ("-kernel", place / "vmlinuz", "-initrd", place / "initrd.img")
    direct += ("-append", "root=/dev/vda1 ro console=ttyS0 quiet")
    with Guest(place, place / "first-boot", keep_changes=True, options=direct) as guest:
        guest.run(FIRST_BOOT, timeout_s=900)
        guest.shut_down()
    shutil.rmtree(place / "first-boot")


if __name__ == "__main__":
    if not is_built():
        print(f"Building the lab guest in {folder()}. This takes some minutes.", file=sys.stderr)
        build()
