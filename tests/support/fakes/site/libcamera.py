"""The few names of libcamera that a user of picamera2 needs."""

from types import SimpleNamespace

ColorSpace = SimpleNamespace(Sycc=lambda: "sYCC", Smpte170m=lambda: "SMPTE170M")
controls = SimpleNamespace(AfModeEnum=SimpleNamespace(Manual=0, Auto=1, Continuous=2))
