#!/bin/bash
# Build, once, a small Debian with its kernel and systemd in FOLDER/root. The guest has no network,
# so it carries the packages and wheels that the installer will ask for.
set -euo pipefail
cache=${1:?name a folder}
root=$cache/root
source=$(cd "$(dirname "$0")/../.." && pwd)

if [[ ! -e $cache/built ]]; then
    rm -rf --one-file-system "$root"
    mkdir -p "$cache"
    # shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1
    mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        --dpkgopt='path-exclude=/lib/modules/*/kernel/sound/*' \
        --dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/net/*' \
        --dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/gpu/*' \
        --include=linux-image-amd64,systemd-sysv,udev,dbus,kmod,procps,sudo,chrony,python3-venv \
        --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"
            echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"
            mkdir -p "$1/usr/share/initramfs-tools/modules.d"
            printf "%s\n" virtio_pci virtio_blk ext4 crc32c_generic >"$1/usr/share/initramfs-tools/modules.d/disk"' \
        --customize-hook='chroot "$1" apt-get -qq --download-only --no-install-recommends install mosquitto
            mkdir "$1/srv/debs" && mv "$1"/var/cache/apt/archives/*.deb "$1/srv/debs"' \
        bookworm "$root"
    (cd "$root/srv/debs" && dpkg-scanpackages . >Packages)
    echo 'deb [trusted=yes] file:/srv/debs ./' >"$root/etc/apt/sources.list"
    touch "$cache/built"
fi

if ! cmp -s "$source/pyproject.toml" "$cache/pyproject.toml"; then
    python3.11 -m pip wheel --quiet --quiet --wheel-dir "$root/srv/wheels" "${source}[lsl,ward]" hatchling
    rm "$root"/srv/wheels/dolor-*.whl
    cp "$source/pyproject.toml" "$cache"
fi
