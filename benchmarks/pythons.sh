#!/bin/bash
# Install dolor afresh under the oldest and newest supported Python, then run a replay and the core
# tests. The installer also runs twice on a Python 3.11 that already has numpy 1.24, as Pi OS does.
# Needs the package index, and dolor's own environment active.
# Usage: benchmarks/pythons.sh WORK_FOLDER PYTHON3.10 PYTHON3.11 PYTHON3.13
set -euo pipefail
mkdir -p "${1:?name a folder to work in}"
work=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
mapfile -t core <benchmarks/core_tests.txt

try() {
    local venv=$work/$1
    "$2" -m venv "$venv"
    "$venv/bin/python" -m pip install -q --prefer-binary --no-compile . "$3" \
        hypothesis psutil pytest pytest-timeout scikit-image scikit-learn trustme
    python -m benchmarks.same_replay "$venv/bin/python"
    "$venv/bin/python" -m pytest -q -p no:cacheprovider "${core[@]}"
}

try oldest "${2:?name Python 3.10}" 'numpy==1.24.*'
try newest "${4:?name Python 3.13}" 'numpy>=2'

export PYTHONUSERBASE=$work/system PYTHON=$3
"$3" -m pip install -q --user --ignore-installed --no-warn-script-location numpy==1.24.2
systemd/install.sh --root "$work/board"
systemd/install.sh --root "$work/board"
installed=$work/board/opt/dolor/venv/bin/python
python -m benchmarks.same_replay "$installed"
[[ $("$installed" -c 'import numpy; print(numpy.__file__)') == "$work"/system/* ]]
echo "the installer kept the system's numpy"
