#!/bin/sh
# Turns a minimal Debian tree into the lab guest. mmdebstrap runs it inside the tree.
set -eu
[ -f /lab-key.pub ] || { echo "provision.sh runs only inside the guest's tree" >&2; exit 1; }
export DEBIAN_FRONTEND=noninteractive

# A small initramfs, because an emulated CPU unpacks it at every boot.
echo 'MODULES=list' > /etc/initramfs-tools/conf.d/lab
printf '%s\n' virtio_pci virtio_blk virtio_net virtio_rng ext4 >> /etc/initramfs-tools/modules

# The oldest kernel on offer is the "other installed kernel"; GRUB defaults to the newest.
older=$(apt-cache pkgnames linux-image-6.1.0- | grep -e '-cloud-amd64$' | sort -V | head -n 1)
apt-get install -y --no-install-recommends linux-image-cloud-amd64 "$older"

echo lab > /etc/hostname
echo '127.0.0.1 localhost lab' > /etc/hosts
echo '/dev/vda1 / ext4 defaults 0 0' > /etc/fstab
mkdir -p /etc/default/grub.d
cat > /etc/default/grub.d/lab.cfg <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX_DEFAULT="console=ttyS0 quiet"
END

# Each process of a boot costs an emulated CPU about a second, so the guest starts few.
cat > /etc/systemd/system/lab-network.service <<'END'
[Unit]
Before=ssh.service postgresql@15-main.service
[Service]
Type=oneshot
ExecStart=sh -c 'cd /sys/class/net; ip address add 10.0.2.15/24 dev e*; ip link set e* up'
[Install]
WantedBy=multi-user.target
END
mkdir -p /etc/systemd/system/systemd-udev-trigger.service.d
cat > /etc/systemd/system/systemd-udev-trigger.service.d/lab.conf <<END
[Service]
ExecStart=
ExecStart=udevadm trigger --subsystem-match=block --action=add
END
systemctl enable lab-network
systemctl mask getty-static.service getty@tty1.service serial-getty@ttyS0.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer \
    e2scrub_reap.service fstrim.timer modprobe@.service \
    kmod-static-nodes.service dev-hugepages.mount dev-mqueue.mount sys-fs-fuse-connections.mount \
    sys-kernel-config.mount sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount \
    systemd-binfmt.service systemd-journal-flush.service systemd-modules-load.service \
    systemd-network-generator.service systemd-pstore.service systemd-random-seed.service \
    systemd-sysusers.service systemd-tmpfiles-setup-dev.service systemd-update-utmp.service \
    systemd-update-utmp-runlevel.service
mkdir -p /etc/systemd/system-generators
for name in cryptsetup getty hibernate-resume integritysetup rc-local run system-update sysv \
    veritysetup; do
    ln -s /dev/null "/etc/systemd/system-generators/systemd-$name-generator"
done
printf '%s\n' 'HostKey /etc/ssh/ssh_host_ed25519_key' 'KexAlgorithms curve25519-sha256' \
    > /etc/ssh/sshd_config.d/lab.conf
# Only the test of schedules needs these, and a user manager at each login is slow when emulated.
systemctl disable cron
sed -i '/pam_systemd/d' /etc/pam.d/common-session

# An ordinary user with sudo, as an administrator would connect.
useradd --create-home --shell /bin/bash lab
install -D -m 600 -o lab /lab-key.pub /home/lab/.ssh/authorized_keys
echo 'lab ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/lab
rm /lab-key.pub
