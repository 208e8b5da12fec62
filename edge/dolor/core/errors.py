"""The error that users see, and the one that makes a bed change its model."""


class InputError(Exception):
    """Bad input or configuration. The message is one line that names the file and the cause."""


class ModelError(Exception):
    """A model failed to score a window."""


def opencv_fix(cause: str) -> str:
    """NumPy is held where it is, because picamera2 on Pi OS breaks under NumPy 2."""
    import numpy

    packages = f"'opencv-python-headless<4.12' numpy=={numpy.__version__}"
    return f"{cause.strip().splitlines()[0]}: run pip install --force-reinstall {packages}"
