"""Settings files, and what is said of a wrong one."""

import pytest

from dolor.config import load_config
from dolor.core.errors import InputError
from dolor_tools.settings_tables import with_tables
from dolor_ward.settings import load_ward_config
from tests.support.fakes.rig import ROOT


@pytest.mark.parametrize("example", ["bed", "incubator", "laptop"])
def test_the_examples_load(example):
    assert load_config(ROOT / "systemd" / "examples" / f"{example}.toml").camera is not None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[camera]\nkind = "usb"\nrotation = 90', "unknown field `rotation`"),
        ('[camera]\nkind = "playback"', "`file`"),
        ("[sensors.eda]\n[sensors.ecg]", "its own `address`"),
        ('[sensors]\nkind = "pico"\nport = "x"\n[sensors.eda]\ninput = 3', "its own `input`"),
        ('[sensors.emg]\noutput = "envelope"', "wire the RAW pin"),
        ("[sensors.emg]", "missing required field `output`"),
        ('[camera]\nkind = "webcam"', 'use "jetson", "picamera2", "playback", "rtsp", "sim'),
        ("[camera]", 'field `kind`.*"simulated" or "usb"'),
        ('[camera]\nkind = "usb"\nrotation_deg = "90"', "use 0, 90, 180 or 270"),
        ('[camera]\nkind = "usb"\nnight = "yes"', "use true or false"),
        ('[bed]\nignore = ["eda", "heart"]', 'use "e.*"face"'),
        ("[sensors]\nreads_per_s = 1000", "a number that is at least 250 and at most 860"),
        ("[vision]\nbed_region = [0, 0, 1, 2]", "at most 1"),
        ("[cameras]", "use bed, .* camera, "),
        ("[device]\nalarm_pin = 5\n[nurse_call]\nrelay_pin = 5\nfail_safe = true", "two jobs"),
        ("[study]\nsilent = true", r"needs \[record\]"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, cause):
    (tmp_path / "dolor.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "dolor.toml")


def test_a_wrong_setting_of_the_ward_lists_the_right_ones_too(tmp_path):
    (tmp_path / "ward.toml").write_text('[mqtt]\nreceipts = "ward"')
    with pytest.raises(InputError, match='use "broker" or "receiver"'):
        load_ward_config(tmp_path / "ward.toml")


@pytest.mark.parametrize(
    "url",
    ["http://a:hunter2@cam/1", "rtsp://a:hunter2/3@cam/1", "rtsp://a:12#hunter2@cam", "hunter2"],
)
def test_a_wrong_address_of_a_camera_is_refused_without_its_password(tmp_path, url):
    (tmp_path / "dolor.toml").write_text(f'[camera]\nkind = "rtsp"\nurl = "{url}"')
    with pytest.raises(InputError, match="rtsp://HOST") as refusal:
        load_config(tmp_path / "dolor.toml")
    assert "hunter2" not in str(refusal.value)


def test_no_unisolated_board_is_put_on_a_newborn():
    assert not load_config(ROOT / "systemd" / "examples" / "incubator.toml").sensors.wired


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_the_manual_has_the_settings_as_they_are(page):
    text = page.read_text()
    assert text == with_tables(text), "run python -m dolor_tools.settings_tables docs"
