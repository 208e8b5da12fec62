"""Run the real `dolor run` in real time, on fake hardware, to Mosquitto over TLS.

It prints the time to the first status, the memory and CPU of all its processes, the frame rate,
the biosignal time lost, and the alerts. Run it as `python -m benchmarks.device_live`.
"""

import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import psutil

from benchmarks.device_quota import limited
from benchmarks.device_scene import scene, scene_options
from tests.support.broker import Broker, Subscriber
from tests.support.fakes.rig import PICAMERA, Rig

MIB = 1 << 20


@click.command()
@scene_options
@click.option("--seconds", default=90, show_default=True)
@click.option("--pico", is_flag=True, help="The real firmware on MicroPython, not three ADS1115s.")
@click.option("--quota", type=float, help="Hold it to this share of a core, without telling it.")
def main(
    video: Path | None, signals: tuple[Path, ...], seconds: int, pico: bool, quota: float | None
) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker"), secure=True) as broker,
        Rig(Path(folder, "rig"), scene(video, signals)) as rig,
        rig.plug_in_pico() if pico else contextlib.nullcontext(),
    ):
        rig.configure(PICAMERA, rig.pico() if pico else rig.chips(), broker.toml("bed1"))
        ward = broker.subscribe(receipts=True)
        rig.rewind()
        started_s = time.monotonic()
        service = rig.start("run")
        if quota:
            rig.enter_context(limited(service.pid, quota))
        main_process = psutil.Process(service.pid)
        ward.wait_for("status", status="online")
        print(
            f"first status after {time.monotonic() - started_s:.2f} s "
            f"({sum(main_process.cpu_times()[:2]):.2f} s of CPU)"
        )
        time.sleep(seconds / 3)
        measure([main_process, *main_process.children(recursive=True)], 2 * seconds // 3)
        service.terminate()
        print(f"exit status {service.wait()}")
        summarise(ward)
        print(rig.log, end="")


def measure(processes: list[psutil.Process], seconds: int) -> None:
    cpu_s = [sum(process.cpu_times()[:2]) for process in processes]
    peaks = [(0.0, 0.0)] * len(processes)
    for _ in range(seconds):
        time.sleep(1)
        now = [(m.pss / MIB, m.rss / MIB) for m in (p.memory_full_info() for p in processes)]
        peaks = [max(pair) for pair in zip(peaks, now, strict=True)]
    for process, before_s, (pss, rss) in zip(processes, cpu_s, peaks, strict=True):
        share = (sum(process.cpu_times()[:2]) - before_s) / seconds
        print(f"{process.cmdline()[2]:28} PSS {pss:5.1f} MiB  RSS {rss:5.1f} MiB  CPU {share:.1%}")
    print(f"{'together':28} PSS {sum(pss for pss, _ in peaks):5.1f} MiB")


def summarise(ward: Subscriber) -> None:
    assessments = ward.messages("assessment")
    print("states:", dict(Counter(message["state"] for message in assessments)))
    for sensor, details in ward.messages("status", status="online")[-1]["details"][
        "sensors"
    ].items():
        statuses = Counter(message["sensors"].get(sensor) for message in assessments)
        print(sensor, {name: value for name, value in details.items() if value is not None})
        print("   ", dict(statuses))
    for alert in ward.messages("alert"):
        print(f"{alert['time']:.0f} s: {alert['kind']} alert {alert['event']}: {alert['reason']}")


if __name__ == "__main__":
    main()
