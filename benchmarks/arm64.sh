#!/bin/bash
# Run the core tests and a replay on Debian's arm64 Python under qemu-user. It shows that the
# aarch64 wheels load and agree with this machine; it says nothing about speed.
# Needs a Debian 12 host with qemu-user-static, and dolor's own environment active. No root.
# Usage: benchmarks/arm64.sh WORK_FOLDER [PYTEST_ARGUMENT...]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?name a folder to work in}"
work=$(cd "$1" && pwd)
shift
root=$work/root
python=$root/usr/bin/python3-qemu

if [[ ! -x $python ]]; then
    mkdir -p "$work"/apt/{lists,archives}/partial "$root/proc"
    touch "$work/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$work/apt/lists" -o "Dir::State::status=$work/apt/status"
        -o "Dir::Cache=$work/apt" -o "Dir::Cache::Archives=$work/apt/archives"
        -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update || true # a third party's list may have no arm64
    "${apt[@]}" install -y --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    # LiteRT picks its kernels by this file, and qemu 7 passes the host's through.
    for number in $(seq 0 $(($(getconf _NPROCESSORS_CONF) - 1))); do
        printf '%s\t: %s\n' processor "$number" Features "fp asimd evtstrm crc32 cpuid" \
            "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd08 \
            "CPU revision" 3
        echo
    done >"$root/proc/cpuinfo"
    python -m pip install -q --target "$work/site" --only-binary :all: --python-version 3.11 \
        --platform manylinux2014_aarch64 --platform manylinux_2_27_aarch64 \
        --platform manylinux_2_28_aarch64 --no-compile \
        "$checkout" numpy==1.24.2 \
        hypothesis psutil pytest pytest-timeout scikit-image scikit-learn trustme
    # With -0, sys.executable is this script, so child processes are emulated too.
    cat >"$python" <<END
#!/bin/sh
export PYTHONPATH="\${PYTHONPATH:+\$PYTHONPATH:}$checkout/edge:$checkout/models:$checkout/tools:$work/site"
exec qemu-aarch64-static -cpu cortex-a72 -L "$root" -0 "$python" "$root/usr/bin/python3.11" "\$@"
END
    chmod +x "$python"
fi

cd "$checkout"
python -m benchmarks.same_replay "$python"
(($#)) || mapfile -t core <benchmarks/core_tests.txt
"$python" -m pytest -q -p no:cacheprovider "${@:-${core[@]}}"
