#!/bin/bash
# Boot Debian's kernel and systemd under emulation, and put the installer and the units through
# guest.py's steps. The guest has no network. Nothing outside FOLDER is changed.
# Needs root, Python 3.11, and Debian's qemu-system-x86, mmdebstrap and dpkg-dev.
# Usage: tests/kernel/run.sh FOLDER [MORE OPTIONS FOR QEMU]
set -euo pipefail
mkdir -p "${1:?name a folder to work in}"
work=$(cd "$1" && pwd)
shift
here=$(cd "$(dirname "$0")" && pwd)
root=$work/root

"$here/image.sh" "$work"
rm -rf "$work/source" "$work/disk" "$work/console.log"
mkdir "$work/source"
git -C "$here/../.." ls-files -z --cached --others --exclude-standard |
    tar -C "$here/../.." --null --files-from - --create | tar -C "$work/source" --extract

echo '127.0.0.1 localhost guest ward4.example.org' >"$root/etc/hosts"
echo guest >"$root/etc/hostname"
echo vivid >"$root/etc/modules"
echo 'options vivid node_types=0x1' >"$root/etc/modprobe.d/vivid.conf"
printf '[global]\nno-index = yes\nfind-links = /srv/wheels\n[install]\ncompile = no\n' >"$root/etc/pip.conf"
# As on a Pi: a boot partition's files, and swap on the card.
mkdir -p "$root/boot/firmware"
echo 'root=/dev/vda rw' >"$root/boot/firmware/cmdline.txt"
install -m 600 <(head -c 16M /dev/zero | tr '\0' x) "$root/swap"
mkswap --quiet "$root/swap"
printf 'source /mnt 9p trans=virtio,ro,msize=512000\n/swap none swap\n' >"$root/etc/fstab"
cat >"$root/etc/systemd/system/trial.service" <<END_OF_UNIT
[Unit]
RequiresMountsFor=/mnt
After=multi-user.target
SuccessAction=poweroff
[Service]
ExecStart=/usr/bin/python3 -u /mnt/tests/kernel/guest.py
StandardOutput=tty
TTYPath=/dev/ttyS0
END_OF_UNIT
mke2fs -q -t ext4 -d "$root" "$work/disk" 4G

# -icount gives the guest a steady 1 GHz, so that its watchdogs do not depend on this machine's load.
boot() {
    qemu-system-x86_64 -accel tcg -icount shift=0 -rtc clock=vm -cpu Westmere -m 1536 -nic none \
        -display none -vga none -monitor none -no-reboot -serial stdio \
        -kernel "$root"/boot/vmlinuz-* -initrd "$root"/boot/initrd.img-* \
        -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
        -virtfs "local,path=$work/source,mount_tag=source,security_model=none,readonly=on" \
        -append "root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.wants=trial.service \
            systemd.mask=serial-getty@ttyS0.service $1" "${@:2}" </dev/null | tee -a "$work/console.log"
}

boot "cgroup_disable=memory ${APPEND:-}" "$@"
grep -q '^first boot passed' "$work/console.log"
boot "${APPEND:-}" "$@"
grep -q '^second boot passed' "$work/console.log"
