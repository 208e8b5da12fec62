import io
import json
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from dolor.core.bundle import archive, signing
from dolor.core.bundle.codec import decode_bundle, load_bundle
from dolor.core.bundle.layers import compose
from dolor.core.bundle.vectors import run_vectors
from dolor.core.errors import InputError
from dolor_models import DEFAULT_BUNDLE
from dolor_tools.train.save import save_bundle
from tests.support.updating import ALWAYS, Device, altered, make_bundle, run, stump

GOOD = make_bundle(2)
HEAD = json.loads(archive.unpack(GOOD)["manifest.json"])["heads"][0]
CHILDREN = "heads/emg/children.npy"


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    return Device(tmp_path_factory.mktemp("device"))


def refusal(device: Device, content: bytes) -> str:
    """Return what `dolor verify` says of this file, having checked the form of its answer."""
    path = device.folder / "new.dolor"
    path.write_bytes(content)
    result = run("dolor", "verify", path, "--trust", f"{device.key}.pub")
    assert result.exit_code == 2
    assert result.output.startswith(f"Error: {path}: ") and result.output.count("\n") == 1
    return result.output


def with_entry(name: str, content: bytes, method: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO(GOOD)
    with zipfile.ZipFile(buffer, "a") as added:
        added.writestr(name, content, method)
    return buffer.getvalue()


def bomb(declared_bytes: int) -> bytes:
    """Return a bundle with a 2 MB member that really inflates to 2 GiB."""
    packer = zlib.compressobj(9, wbits=-15)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    content = bytearray(with_entry("face/big", block * 2048 + packer.flush()))
    entry = content.rindex(b"PK\x01\x02")
    struct.pack_into("<H", content, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", content, entry + 24, declared_bytes)
    return bytes(content)


def npy(header: str) -> bytes:
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode()


def test_saving_is_repeatable_and_loses_nothing(tmp_path):
    first, second = tmp_path / "a.dolor", tmp_path / "b.dolor"
    save_bundle(decode_bundle(GOOD), first)
    save_bundle(load_bundle(first), second)
    assert first.read_bytes() == second.read_bytes() == GOOD
    assert load_bundle(second).heads[0].judge(np.array([0.5]))[0] == pytest.approx(np.log(9))


def test_a_bundle_that_could_not_load_is_not_saved(tmp_path):
    bundle = decode_bundle(GOOD)
    with pytest.raises(InputError, match="two heads have the same name"):
        save_bundle(replace(bundle, heads=bundle.heads * 2), tmp_path / "a.dolor")
    assert not list(tmp_path.iterdir())


def test_loading_imports_nothing_heavy():
    script = "import sys, dolor.core.bundle.codec as b; b.load_bundle(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cv2", "nacl", "ai_edge_litert", "scipy"} & set(loaded)


def test_the_packaged_default_passes_once_signed(device):
    path = device.folder / "default.dolor"
    path.write_bytes(DEFAULT_BUNDLE.read_bytes())
    assert run("dolor-tools", "sign", path, "--key", device.key).exit_code == 0
    assert run("dolor", "verify", path, "--trust", f"{device.key}.pub").exit_code == 0
    assert load_bundle(path).label == load_bundle().label
    assert zipfile.ZipFile(path).testzip() is None


def test_unsigned_and_wrongly_signed_bundles_are_refused(device, tmp_path):
    assert "unsigned" in refusal(device, GOOD)
    reason = refusal(device, Device(tmp_path).signed(GOOD))
    assert "not trusted" in reason and "copy its .pub" in reason


def test_every_flipped_bit_and_every_cut_is_refused(device):
    signed, trusted = device.signed(GOOD), signing.read_trusted_keys([f"{device.key}.pub"])
    assert signing.check_signature(signed, trusted)
    changed = [signed[:length] for length in range(len(signed))] + [signed + b"\n", b"0" + signed]
    for index, byte in enumerate(signed):
        bits = range(8) if index >= len(GOOD) else [index % 8]
        changed += [signed[:index] + bytes([byte ^ 1 << b]) + signed[index + 1 :] for b in bits]
    for content in changed:
        with pytest.raises(ValueError, match="signature"):
            signing.check_signature(content, trusted)
    assert "changed after it was signed" in refusal(device, b"X" + signed[1:])
    assert "truncated" in refusal(device, signed[:-1])


def test_a_large_damaged_file_costs_no_more_memory_than_its_size(device):
    content = bytes(archive.MAX_FILE_BYTES - len(GOOD) - 1000) + device.signed(GOOD)
    refusal(device, b"")  # so that imports are not counted
    tracemalloc.start()
    assert "changed after it was signed" in refusal(device, content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.1 * len(content)


def test_nothing_is_parsed_before_the_signature_is_checked(device):
    assert "unsigned" in refusal(device, altered(GOOD, {"manifest.json": b"{"}))


UNSOUND = {
    "wrong feature schema: the bundle": lambda: altered(GOOD, feature_schema=99),
    "wrong feature schema: head emg": lambda: altered(GOOD, heads=[HEAD | {"inputs": ["x"]}]),
    "format 2 is newer": lambda: altered(GOOD, format_version=2, novelty=True),
    "unknown field": lambda: altered(GOOD, novelty=True),
    "threshold": lambda: altered(GOOD, heads=[HEAD | {"threshold": 1.5}]),
    "2 classes but 3 levels": lambda: altered(GOOD, heads=[HEAD | {"levels": [0, 1, 2]}]),
    "class of level 0": lambda: altered(GOOD, heads=[HEAD | {"levels": [0, 0]}]),
    "joint threshold": lambda: altered(GOOD, joint_thresholds={"emg,face": 0.5}),
    "nested over 32": lambda: altered(GOOD, results={"a": json.loads("[" * 40 + "]" * 40)}),
    "is nested": lambda: altered(GOOD, {"manifest.json": b'{"a":' * 200_000}),
    "no manifest.json": lambda: altered(GOOD, {"manifest.json": None}),
    "cycle": lambda: altered(GOOD, {CHILDREN: np.array([[1, 2], [0, 2], [2, 2]])}),
    "index out of range": lambda: altered(GOOD, {CHILDREN: np.array([[1, 3], [1, 1], [2, 2]])}),
    "lacks 'children'": lambda: altered(GOOD, {CHILDREN: None}),
    "Cannot cast": lambda: altered(GOOD, {CHILDREN: np.ones((3, 2))}),
    "not a NumPy array": lambda: altered(GOOD, {CHILDREN: pickle.dumps([1])}),
    "other than numbers": lambda: altered(
        GOOD, {CHILDREN: npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,)}")}
    ),
    "not the size": lambda: altered(
        GOOD, {CHILDREN: npy("{'descr': '<f8', 'fortran_order': False, 'shape': (9999999999,)}")}
    ),
    "no test vectors": lambda: altered(GOOD, {"vectors/emg.npy": None}),
    "fails its test vectors": lambda: altered(GOOD, {"heads/emg/threshold.npy": np.full(3, 9.0)}),
    "no face model": lambda: make_bundle(2, stump("face")),
    "does not belong": lambda: with_entry("run.py", b""),
    "'../up' lies outside": lambda: with_entry("../up", b""),
    "'/etc/x' lies outside": lambda: with_entry("/etc/x", b""),
    "'face/../../x' lies outside": lambda: with_entry("face/../../x", b""),
    "other than deflate": lambda: with_entry("face/x", b"", zipfile.ZIP_BZIP2),
    "more than 512 members": lambda: archive.pack({str(name): b"" for name in range(600)}),
    "unpacks to 2048 MiB, over the limit of 64": lambda: bomb(2 << 30),
    "unpacks to 2048 MiB, over the limit of 16": lambda: with_entry("face/a.npz", bomb(2 << 30)),
    "Bad CRC": lambda: bomb(1000),
    "not a bundle": lambda: b"time,eda\n0,1\n",
}


@pytest.mark.parametrize("cause", UNSOUND)
def test_a_signed_but_unsound_bundle_is_refused_with_its_cause(device, cause):
    content = device.signed(UNSOUND[cause]())
    refusal(device, b"")  # so that imports are not counted
    tracemalloc.start()
    message = refusal(device, content)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in message
    assert peak_bytes < 20 << 20


def test_a_changed_face_model_fails_its_test_vector():
    bundle = load_bundle()
    vectors = bundle.vectors | {"face.network": bundle.vectors["face.network"] + 0.05}
    with pytest.raises(ValueError, match="the face model fails"):
        run_vectors(bundle.heads, bundle.face_model, vectors)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.dolor").open("wb") as file:
        file.truncate(5 << 30)
    with pytest.raises(InputError, match="limit of 32 MiB"):
        load_bundle(path)


def loads_and_scores_or_is_refused(content: bytes) -> None:
    try:
        bundle = decode_bundle(content)
    except ValueError as error:
        assert str(error)
        return
    for head in bundle.heads:
        assert not np.isnan(head.judge(np.zeros(len(head.spec.inputs)))[0])


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, len(GOOD) - 1), st.binary(max_size=4)), max_size=4))
def test_fuzzed_archives(changes):
    content = bytearray(GOOD)
    for index, other in changes:
        content[index : index + max(len(other), 1)] = other
    loads_and_scores_or_is_refused(bytes(content))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["emg", "histogram"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.sampled_from(sorted(HEAD)), JSON)
def test_fuzzed_manifests(field, value):
    loads_and_scores_or_is_refused(altered(GOOD, heads=[HEAD | {field: value}]))


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(archive.unpack(GOOD))),
    arrays.arrays(st.sampled_from("?bIqfd"), st.sampled_from([(), (0,), (1,), (3,), (3, 2)]))
    | st.text("{}(),:'<f8descrhap 019-", max_size=30).map(npy),
)
def test_fuzzed_members(name, value):
    loads_and_scores_or_is_refused(altered(GOOD, {name: value}))


def test_a_partial_bundle_replaces_its_heads_and_keeps_the_rest():
    base = make_bundle(
        2,
        stump(),
        stump("eda"),
        joint_thresholds={"eda,emg": 0.7},
        populations=("adult", "sedated"),
    )
    joined = compose([base, make_bundle(3, stump("eda", ALWAYS), name="skin", partial=True)])
    assert joined.label == "ward-2+skin-3"
    splits = {head.spec.name: head.classifier.arrays["threshold"][0] for head in joined.heads}
    assert splits == {"emg": 0.1, "eda": ALWAYS}
    assert (joined.manifest.joint_thresholds, joined.manifest.populations) == ({}, ("adult",))
    run_vectors(joined.heads, joined.face_model, joined.vectors)


def test_keygen_keeps_the_key_private_and_never_overwrites_it(tmp_path):
    key = tmp_path / "ward.key"
    assert run("dolor-tools", "keygen", "--out", key).exit_code == 0
    before = key.read_bytes()
    assert key.stat().st_mode & 0o077 == 0 and (tmp_path / "ward.key.pub").exists()
    assert run("dolor-tools", "keygen", "--out", key).exit_code == 2
    assert key.read_bytes() == before


def test_keys_survive_a_windows_editor_and_are_not_mixed_up(device, tmp_path):
    path, public = tmp_path / "a.dolor", tmp_path / "copy.pub"
    path.write_bytes(device.signed(GOOD))
    text = device.key.with_suffix(".pub").read_text()
    public.write_text(f"{text}\n", "utf-8-sig", newline="\r\n")
    assert run("dolor", "verify", path, "--trust", public).exit_code == 0
    assert "a private key, where" in run("dolor", "verify", path, "--trust", device.key).output
    assert "a public key, where" in run("dolor-tools", "sign", path, "--key", public).output
    assert "not a public key" in run("dolor", "verify", path, "--trust", path).output


def test_signing_again_replaces_the_signature_but_hides_no_change(device, tmp_path):
    other, path = Device(tmp_path), tmp_path / "a.dolor"
    path.write_bytes(other.signed(GOOD))
    assert run("dolor-tools", "sign", path, "--key", device.key).exit_code == 0
    assert path.read_bytes() == device.signed(GOOD)
    path.write_bytes(make_bundle(3) + other.signed(GOOD)[len(GOOD) :])
    assert "changed after" in run("dolor-tools", "sign", path, "--key", device.key).output


def test_inspect_and_diff(device, tmp_path):
    old, new = tmp_path / "old.dolor", tmp_path / "new.dolor"
    old.write_bytes(GOOD)
    content = make_bundle(
        3, stump(split=0.2), stump("eda"), results={"\x1b[2J": {"auc": {"value": 1}}}
    )
    new.write_bytes(device.signed(content))
    shown = json.loads(run("dolor-tools", "inspect", new, "--json").output)
    assert (shown["version"], sorted(shown["heads"])) == (3, ["eda", "emg"])
    assert shown["signed_by"] in device.key.with_suffix(".pub").read_text()
    assert "\\x1b" in run("dolor-tools", "inspect", new).output
    assert run("dolor-tools", "inspect", new, "--card").output == "# ward 3\n"
    changes = json.loads(run("dolor-tools", "diff", old, new, "--json").output)
    assert changes["version"] == {"old": 2, "new": 3}
    assert "heads.emg.weights" in changes and "heads.emg.threshold" not in changes
    worded = run("dolor-tools", "diff", old, new).output
    assert "2 -> 3" in worded and "+# ward 3" in worded and 'adds ["eda.mean_us"]' in worded
    assert run("dolor-tools", "diff", old, old).output == "no differences\n"
