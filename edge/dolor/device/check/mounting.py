"""Checks of the camera's view and the electrodes, from a few seconds of the live pipeline."""

from collections import Counter
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from dolor.config import Config
from dolor.core import safety as limits
from dolor.core.faults import Fault
from dolor.core.monitor import Monitor
from dolor.core.records import Assessment, Frame, Sensor
from dolor.core.vision.records import FaceView
from dolor.device.check.findings import GPIO_FIX, STOP_FIRST, Finding, judge
from dolor.device.feed import Feed
from dolor.device.governor import RATES_PER_S

# The pipeline gives up at its limits. A mounting needs room for the patient to move.
MARGIN = 1.5
GOOD_BRIGHTNESS = (4 * limits.MIN_BRIGHTNESS, 225.0)
MIN_FACE_SHARE = 0.8
MIN_RATE_SHARE = 0.9
MAX_MISSING_SHARE = 0.05
START_LIMIT_S = 40.0

_I2C_FIX = f"{STOP_FIRST}; enable I2C; check power, SDA, SCL and ADDR with i2cdetect"
_SOURCE_FIXES = {
    "picamera2": f"{STOP_FIRST}; reseat the ribbon cable and try rpicam-hello --list-cameras",
    "usb": f"{STOP_FIRST}; plug it in, and set device to its name in /dev/v4l/by-id/",
    "jetson": f"{STOP_FIRST}; install nvidia-l4t-gstreamer, choose the camera with jetson-io.py, "
    "check sensor_size, then sudo systemctl restart nvargus-daemon",
    "rtsp": "check the address, user and password with a video player; prefer the sub-stream",
    "lsl": "start the amplifier's LSL program, and see streams, channels and units in [sensors]",
    "ads1115": _I2C_FIX,
    "ads1015": _I2C_FIX,
    "pico": f"{STOP_FIRST}; flash the firmware, and set port to its name in /dev/serial/by-id/",
}
_I2C_RATE_FIX = "set dtparam=i2c_arm_baudrate=400000 in config.txt, or sample with a Pico"
_RATE_FIXES = {
    "pico": "use a short USB cable, without a hub",
    "lsl": "bring the amplifier nearer to its receiver, and use a wired network",
}
_LIGHT_FIX = "add light; for nights use a NoIR camera, an infrared lamp and night = true"
_CONTACT_FIX = "press on or renew the electrodes, and check the lead, the board's power and `input`"
_REASON_FIXES: dict[str, str] = {
    Fault.LEAD_OFF: _CONTACT_FIX,
    Fault.TOO_DARK: _LIGHT_FIX,
    Fault.FROZEN: "uncover the lens, or unplug the camera and plug it in again",
    Fault.SEVERAL_FACES: "set bed_region or masked_regions in [vision] to leave the others out",
    Fault.COVERED: "clear the line of sight to the brows, eyes and mouth",
    Fault.HUM: "move the leads away from mains cables, and twist them together",
    Fault.MOTION: "tape the leads down, and check again while the patient is still",
}
_AIM_FIX = "aim with dolor check --preview; check rotation_deg and bed_region"


class Observation:
    """Keeps measures of the face, and never a picture."""

    def __init__(self, feed: Feed, monitor: Monitor) -> None:
        self._feed = feed
        self._monitor = monitor
        self._views: list[FaceView] = []
        self._face_reasons: Counter[str] = Counter()
        self._assessment: Assessment | None = None

    def watch(
        self,
        seconds: float,
        show: Callable[[Frame, FaceView | None, str | None], None] | None = None,
    ) -> None:
        """Watch for this long once the drivers have started. `show` gets each frame and face."""
        started_s = None
        for sample in self._feed:
            for assessment in self._monitor.push(sample):
                if not isinstance(assessment, Assessment):
                    continue
                self._assessment, now_s = assessment, assessment.time_s
                starting = any(
                    d["fault"] == Fault.WARMING_UP for d in self._feed.details().values()
                )
                if started_s is None and (not starting or now_s > START_LIMIT_S):
                    started_s = now_s
                if started_s is not None and now_s - started_s >= seconds:
                    return
            if isinstance(sample, Frame):
                face, fault = self._monitor.face, self._monitor.face_fault
                if fault is None and face is not None:
                    self._views.append(face)
                else:
                    self._face_reasons[fault or Fault.NO_FACE] += 1
                if show is not None:
                    del self._views[:-150]  # while aiming, only the last seconds count
                    show(sample, face, fault)

    def findings(self, config: Config) -> Iterator[Finding]:
        statuses = self._assessment.sensors if self._assessment else {}
        for sensor, details in self._feed.details().items():
            name, source = "camera" if sensor == "face" else sensor, details["source"]
            if source not in _SOURCE_FIXES:
                fix = f"this is no patient: set `kind` to the real {name}"
                yield Finding(name, "warn", f"the source is {source}", fix)
            if details["warning"]:
                yield Finding(name, "warn", details["warning"], GPIO_FIX)
            if fault := details["fault"]:
                cause = details["cause"] or "no data yet"
                found = f"{fault} ({cause}){_output(details)}"
                yield Finding(
                    name, "fail", found, _REASON_FIXES.get(fault, _SOURCE_FIXES.get(source))
                )
            elif sensor not in statuses:
                fix = "remove it from the file, or change profile or ignore in [bed]"
                yield Finding(name, "warn", "connected, but ignored at this bed", fix)
            elif sensor == "face":
                yield from self._camera_findings(details, config.vision.max_frames_per_s)
            else:
                yield from self._signal_findings(sensor, statuses[sensor], details)

    def _camera_findings(self, details: dict[str, Any], wanted_per_s: float) -> Iterator[Finding]:
        rate_hz = details["rate_hz"]
        yield judge(
            "frame rate",
            rate_hz >= MIN_RATE_SHARE * min(wanted_per_s, 10),
            f"{rate_hz:g} frames a second, {details['dropped_frames']} dropped",
            'add light so that exposures are short, use size = "qvga", and stop other programs',
            "warn" if rate_hz >= MIN_RATE_SHARE * RATES_PER_S[-1] else "fail",
        )
        share = len(self._views) / max(len(self._views) + self._face_reasons.total(), 1)
        reason = max(self._face_reasons, key=self._face_reasons.__getitem__, default=Fault.NO_FACE)
        found = f"usable in {share:.0%} of frames"
        if share < MIN_FACE_SHARE:
            yield Finding("face", "fail", f"{found}: {reason}", _REASON_FIXES.get(reason, _AIM_FIX))
        else:
            yield Finding("face", "ok", found)
        if self._views:
            yield from judge_views(self._views)

    def _signal_findings(
        self, signal: Sensor, status: str, details: dict[str, Any]
    ) -> Iterator[Finding]:
        fix = _REASON_FIXES.get(status, _CONTACT_FIX)
        yield judge(f"{signal} contact", status == "ok", f"{status}{_output(details)}", fix)
        if "missing_s" in details and self._assessment is not None:
            complete = details["missing_s"] <= MAX_MISSING_SHARE * self._assessment.time_s
            yield judge(
                f"{signal} rate",
                complete and details["rate_hz"] >= MIN_RATE_SHARE * details["target_hz"],
                f"{details['rate_hz']:g} readings a second, {details['missing_s']:g} s missing",
                _RATE_FIXES.get(details["source"], _I2C_RATE_FIX),
            )


def _output(details: dict[str, Any]) -> str:
    """Say whose stream it is, or give the volts precisely enough to copy into `open_v`."""
    if "stream" in details:
        return f", from {details['stream']}"
    return "" if details.get("volts") is None else f", output {details['volts']:.3f} V"


def judge_views(views: list[FaceView]) -> Iterator[Finding]:
    closer = 'move the camera closer, or set size = "vga" in [vision]'
    spans_px, across = [v.eye_span_px for v in views], "px between the outer eye corners"
    yield _at_least("face size", spans_px, limits.MIN_EYE_SPAN_PX, across, closer)
    pitch, yaw, roll = (median(v.pitch_yaw_roll_deg[axis] for v in views) for axis in range(3))
    yield judge(
        "face angle",
        max(abs(pitch), abs(yaw)) <= limits.MAX_TURN_DEG / MARGIN,
        f"pitch {pitch:.0f}°, yaw {yaw:.0f}°, roll {roll:.0f}°",
        "move the camera to where the patient's nose points",
    )
    brightness, (darkest, brightest) = median(v.brightness for v in views), GOOD_BRIGHTNESS
    yield judge(
        "light",
        darkest <= brightness <= brightest,
        f"face brightness {brightness:.0f} of 255 ({darkest:.0f} to {brightest:.0f})",
        _LIGHT_FIX if brightness < darkest else "turn the lamp away from the face, or dim it",
    )
    focus = "focus and clean the lens, wipe the incubator's wall, and steady the mount"
    yield _at_least("blur", [v.sharpness for v in views], limits.MIN_SHARPNESS, "sharpness", focus)


def _at_least(check: str, values: list[float], limit: float, unit: str, fix: str) -> Finding:
    found, wanted = median(values), MARGIN * limit
    return judge(check, found >= wanted, f"{found:.3g} {unit} (at least {wanted:.3g})", fix)
