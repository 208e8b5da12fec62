#!/bin/bash
# Install or upgrade dolor on 64-bit Raspberry Pi OS, JetPack or Debian. It is safe to run again, and
# it never overwrites a configuration.
set -euo pipefail
shopt -s nullglob
umask 022

usage() {
    cat <<END_OF_HELP
Usage: sudo $0 [ward | bed | incubator | laptop] [NAME.enrol.zip] [--root FOLDER]
       sudo $0 --back

ward            The broker and the nurses' page.
NAME.enrol.zip  Makes this device that bed. One on the boot partition is found without being named.
bed, ...        The example that a bed's first settings come from.
(nothing)       Upgrades what is installed.
--back          Returns to the version before the last upgrade.
--root          Puts the files under FOLDER, and leaves packages, users and services alone.
END_OF_HELP
}

refuse() {
    echo "install.sh: $1" >&2
    exit 2
}

here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-/usr/bin/python3}
root='' example='' enrolment='' ward='' back='' enrol_options=()
while (($#)); do
    case $1 in
    bed | incubator | laptop) example=$1 ;;
    ward) ward=yes ;;
    --back) back=yes ;;
    --root)
        [[ -n ${2:-} ]] || refuse "--root needs a folder"
        root=$(realpath -m "$2")
        shift
        ;;
    -h | --help) usage && exit ;;
    *.zip)
        [[ -f $1 ]] || refuse "$1: no such file"
        enrolment=$(realpath "$1")
        ;;
    *) refuse "$1: not understood; see --help" ;;
    esac
    shift
done

boot=$root/boot/firmware
config=$root/etc/dolor/dolor.toml
current=$root/opt/dolor/venv
on_card=("$boot"/*.enrol.zip)
[[ $enrolment || $ward || ${#on_card[@]} == 0 ]] || enrolment=$boot
[[ $enrolment != "$boot"* ]] || enrol_options+=(--delete --replace)

# A bed and a ward on one machine share the software, so whatever is installed is upgraded.
bed=$example$enrolment
[[ ! -e $root/etc/systemd/system/dolor-ward.service ]] || ward=yes
[[ ! -e $root/etc/systemd/system/dolor.service ]] || bed=yes
[[ $bed || $ward ]] || bed=yes example=bed

prepare_system() {
    local packages=(python3-venv openssl) group
    [[ ! $ward ]] || packages+=(mosquitto)
    if [[ $bed && -e /etc/rpi-issue ]]; then
        packages+=(python3-picamera2 i2c-tools)
    elif [[ $bed && -e /etc/nv_tegra_release ]]; then
        # The camera's GStreamer elements, and jetson-io.py, which turns the camera and pins on.
        packages+=(gstreamer1.0-tools nvidia-l4t-gstreamer nvidia-l4t-jetson-io i2c-tools)
    fi
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) != installed ]]; then
        apt-get update
        apt-get install -y --no-install-recommends "${packages[@]}"
    fi
    [[ ! $ward ]] || add_user dolor-ward
    [[ $bed ]] || return 0
    add_user dolor
    for group in video i2c gpio dialout; do
        if getent group "$group" >/dev/null; then usermod -aG "$group" dolor; fi
    done
    if command -v raspi-config >/dev/null; then raspi-config nonint do_i2c 0; fi
    if [[ -e /etc/dphys-swapfile ]]; then systemctl disable --now dphys-swapfile; fi
}

add_user() {
    id "$1" &>/dev/null ||
        useradd --system --user-group --home-dir "/var/lib/$1" --shell /usr/sbin/nologin "$1"
    install -d -m 700 -o "$1" -g "$1" "/var/lib/$1"
}

prepare_pi() {
    if [[ -e $boot/config.txt ]] && ! grep -q '^dtparam=.*i2c_arm_baudrate' "$boot/config.txt"; then
        printf '\n[all]\ndtparam=i2c_arm_baudrate=400000\n' >>"$boot/config.txt"
        echo "I2C is set to 400 kHz, from the next boot."
    fi
    # The firmware turns memory control off, and with it the unit's limits on memory and swap.
    if [[ -e $boot/cmdline.txt ]] && ! grep -qw cgroup_enable=memory "$boot/cmdline.txt"; then
        sed -i '1s/[[:space:]]*$/ cgroup_enable=memory/' "$boot/cmdline.txt"
        echo "Memory limits are turned on, from the next boot."
    fi
    if [[ -e $root/etc/rpi/swap.conf ]]; then
        printf '# Pictures must not reach the card.\n[Main]\nMechanism=zram\n' |
            install -D -m 644 /dev/stdin "$root/etc/rpi/swap.conf.d/80-dolor.conf"
    fi
}

# Each version has its own environment, so the one that is running is never touched.
build_release() {
    local numpy options=() pins=() extras=${bed:+,lsl}${ward:+,ward}
    # picamera2 comes from apt and is built for the system's numpy, so that numpy must stay.
    # JetPack's is too old for dolor and nothing there needs it, so it is kept out of sight.
    numpy=$("$python" -c 'import numpy; print(numpy.__version__)' 2>/dev/null || echo 0)
    if printf '1.24\n%s\n' "$numpy" | sort -VC; then
        options=(--system-site-packages)
        pins=("numpy==$numpy")
    fi
    # A copy of the running libraries saves their download, and keeps any that the site added.
    if [[ -d $current/lib ]]; then cp -a "$current/lib" "$release"; fi
    "$python" -m venv "${options[@]}" "$release"
    "$release/bin/python" -m pip install -q --prefer-binary "$here/..[${extras#,}]" "${pins[@]}"
    mkdir "$release/units"
    [[ ! $ward ]] || cp "$here/dolor-ward.service" "$release/units"
    [[ ! $bed ]] || cp "$here"/dolor{,-enrol}.service "$release/units"
}

install_files() {
    mkdir -p "$root/usr/local/bin" "$root/etc/dolor"
    ln -sfn /opt/dolor/venv/bin/dolor "$root/usr/local/bin/dolor"
    [[ $bed ]] || return 0
    install -D -m 644 -t "$root/etc/udev/rules.d" "$here/99-dolor-stick.rules"
    mkdir -p "$root/etc/dolor/keys"
    if [[ $example && ! -e $config ]]; then
        install -m 640 "$here/examples/$example.toml" "$config" # it may come to hold a password
        [[ $root ]] || chgrp dolor "$config"
    fi
}

switch() { "$python" "$here/switch.py" ${root:+--root "$root"} "$@"; }

"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10) or sys.maxsize < 2**32)' ||
    refuse "$python: dolor needs a 64-bit system with Python 3.10 or later"
[[ $root ]] || ((EUID == 0)) || refuse "run it with sudo"
mkdir -p "$root/opt/dolor/releases"
exec 9<"$root/opt/dolor/releases"
flock --nonblock 9 || refuse "it is already running"
if [[ $back ]]; then
    switch "$root/opt/dolor/previous"
    exit
fi

[[ $root ]] || prepare_system
[[ ! $bed ]] || prepare_pi
release=$(mktemp -d "$root/opt/dolor/releases/$(date +%Y%m%d)-XXXX")
trap '[[ $release -ef $current ]] || rm -rf "$release"' EXIT
chmod 755 "$release"
build_release
install_files
switch "$release"

if [[ $enrolment ]]; then
    "$release/bin/dolor" enrol "$enrolment" --config "$config" "${enrol_options[@]}"
elif [[ $example ]]; then
    echo "Next: sudo dolor enrol NAME.enrol.zip. Or edit $config, then: sudo systemctl start dolor"
fi
if [[ $ward && ! -e $root/etc/dolor/ward.toml ]]; then
    echo "Next: sudo dolor ward init --host HOST --admin NAME"
fi
