"""Finding the header, and leaving its lines safe."""

import fcntl

import pytest

from dolor.config import Config, DeviceSettings, NurseCallSettings
from dolor.device.check import outputs
from dolor.device.hardware import gpio
from dolor.device.hardware.pins import Relay, release_outputs
from tests.support.fakes.gpio import GpioChip

CALL = NurseCallSettings(relay_pin=23, fail_safe=True)


@pytest.fixture
def board(tmp_path, monkeypatch):
    def with_chips(*labels):
        for number, label in enumerate(labels):
            (tmp_path / f"gpiochip{number}").write_text(label)
        monkeypatch.setattr(fcntl, "ioctl", (chip := GpioChip()).ioctl)
        return chip

    monkeypatch.setattr(gpio, "DEVICES", tmp_path)
    monkeypatch.setattr(outputs, "PULSE_S", 0)
    return with_chips


@pytest.mark.parametrize(
    ("labels", "header"),
    [
        (["gpio-brcmstb@107d508500"] * 4 + ["pinctrl-rp1"], "gpiochip4"),
        (["pinctrl-rp1", "gpio-brcmstb@107d508500"], "gpiochip0"),
        (["raspberrypi-exp-gpio", "pinctrl-bcm2711"], "gpiochip1"),
        (["another board's"], "gpiochip0"),
    ],
)
def test_the_header_is_found_by_its_label(board, labels, header):
    chip = board(*labels)
    (finding,) = outputs.check_outputs(Config(device=DeviceSettings(alarm_pin=22)))
    assert (finding.verdict, chip.opened_on[22], chip.levels[22]) == ("ok", header, [0, 1, 0])


@pytest.mark.parametrize(("pin", "verdict", "words"), [(85, "warn", "pinmux"), (22, "fail", "85")])
def test_check_passes_no_light_on_a_jetson_and_drives_no_line_of_a_pi(board, pin, verdict, words):
    chip = board("tegra234-gpio", "tegra234-gpio-aon")
    (finding,) = outputs.check_outputs(Config(device=DeviceSettings(alarm_pin=pin)))
    assert finding.verdict == verdict
    assert words in finding.found + finding.fix
    assert 22 not in chip.levels


def test_the_coil_that_a_killed_service_left_on_is_let_go(board):
    chip = board("pinctrl-rp1")
    Relay(None, CALL).call(False)
    assert chip.levels[23][-1] == 1
    release_outputs(Config(nurse_call=CALL))
    assert chip.levels[23][-1] == 0
