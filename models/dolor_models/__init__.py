"""The models that ship with dolor."""

from pathlib import Path

DEFAULT_BUNDLE = Path(__file__).with_name("default.dolor")
FIRST_BUNDLE = Path(__file__).with_name("default-1.dolor")  # the released default, byte for byte
HAAR_CASCADE = Path(__file__).with_name("haarcascade_frontalface_alt2.xml")
MODEL_CARD = Path(__file__).with_name("MODEL_CARD.md")
