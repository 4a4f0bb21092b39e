#!/bin/sh
# Turns a minimal Debian tree into the lab guest. mmdebstrap runs it inside the tree.
set -eu
[ -f /lab-key.pub ] || { echo "provision.sh runs only inside the guest's tree" >&2; exit 1; }
export DEBIAN_FRONTEND=noninteractive

# A small initramfs, because an emulated CPU unpacks it at every boot.
echo 'MODULES=list' > /etc/initramfs-tools/conf.d/lab
printf '%s\n' virtio_pci virtio_blk virtio_net ext4 >> /etc/initramfs-tools/modules

# The oldest kernel on offer is the "other installed kernel"; GRUB defaults to the newest.
older=$(apt-cache pkgnames linux-image-6.1.0- | grep -e '-cloud-amd64$' | sort -V | head -n 1)
apt-get install -y --no-install-recommends linux-image-cloud-amd64 "$older"

echo lab > /etc/hostname
echo '127.0.0.1 localhost lab' > /etc/hosts
echo '/dev/vda1 / ext4 defaults 0 0' > /etc/fstab
cat > /etc/systemd/network/lab.network <<END
[Match]
Type=ether
[Network]
Address=10.0.2.15/24
LinkLocalAddressing=no
IPv6AcceptRA=no
END
mkdir -p /etc/default/grub.d
cat > /etc/default/grub.d/lab.cfg <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX_DEFAULT="console=ttyS0 quiet"
END
systemctl enable systemd-networkd
systemctl mask systemd-networkd-wait-online.service getty-static.service getty@tty1.service \
    serial-getty@ttyS0.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
    e2scrub_all.timer e2scrub_reap.service fstrim.timer
# Only the test of schedules needs these, and a user manager at each login is slow when emulated.
systemctl disable cron
sed -i '/pam_systemd/d' /etc/pam.d/common-session

# An ordinary user with sudo, as an administrator would connect.
useradd --create-home --shell /bin/bash lab
install -D -m 600 -o lab /lab-key.pub /home/lab/.ssh/authorized_keys
echo 'lab ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/lab
rm /lab-key.pub
