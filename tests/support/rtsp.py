"""An IP camera on loopback: FFmpeg encodes a file in real time for a real RTSP server."""

import contextlib
import json
import signal
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from dolor.core.records import Image
from tests.support.broker import free_port, is_listening, wait_until
from tests.support.fakes.rig import program

PASSWORD = "s3cret+word!"


def encode(path: Path, pictures: Iterable[Image], key_every: int = 20, quality: int = 26) -> Path:
    """Compress 320 x 240 pictures at 10 a second as such cameras do: H.264, without B-frames."""
    options = "-v error -y -f rawvideo -pix_fmt gray -s 320x240 -r 10 -i - -c:v libx264 -bf 0"
    options += f" -preset veryfast -crf {quality} -g {key_every} -pix_fmt yuv420p"
    command = [program("ffmpeg"), *options.split(), path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
        for picture in pictures:
            ffmpeg.stdin.write(picture.tobytes())
    return path


class IpCamera(contextlib.ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.port = free_port()
        self.url = f"rtsp://nurse:{quote(PASSWORD, '')}@127.0.0.1:{self.port}/bed1"
        self._config = folder / "mediamtx.yml"
        self._processes: list[subprocess.Popen] = []
        rights = [{"action": "publish"}, {"action": "read"}]
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "authInternalUsers": [{"user": "nurse", "pass": PASSWORD, "permissions": rights}],
            "paths": {"bed1": {}},
        }
        self._config.write_text(json.dumps(settings))  # which is YAML too
        self.callback(self.cut)

    def play(self, video: Path, from_s: float = 0) -> None:
        """Start the server, and send it the video in a loop."""
        self._start(program("mediamtx"), self._config)
        wait_until(self._is_listening)
        source = f"-v fatal -nostdin -re -stream_loop -1 -ss {from_s} -i".split()
        output = "-c copy -f rtsp -rtsp_transport tcp".split()  # noqa: SIM905
        self._start(program("ffmpeg"), *source, video, *output, self.url)

    def cut(self) -> None:
        while self._processes:
            process = self._processes.pop(0)
            process.kill()
            process.wait()

    @contextlib.contextmanager
    def stalled(self) -> Iterator[None]:
        """Send nothing, with every connection left open."""
        self._processes[0].send_signal(signal.SIGSTOP)
        yield
        self._processes[0].send_signal(signal.SIGCONT)

    def _start(self, *command) -> None:
        self._processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))

    def _is_listening(self) -> bool:
        assert self._processes[0].poll() is None
        return is_listening(self.port)
