"""What run.sh does inside its virtual machine. Never run it on a machine of your own."""

import json
import logging
import re
import shutil
import ssl
import subprocess
import sys
import time
import traceback
import urllib.parse
import urllib.request
from pathlib import Path

SOURCE = Path("/mnt")
HOST, PASSWORD = "ward4.example.org", "correct horse battery"
AUTHORITY = "/etc/dolor/certs/ca.crt"
CURRENT = Path("/opt/dolor/venv")
REBOOTED = Path("/root/rebooted")
UNIT_GROUP = Path("/sys/fs/cgroup/system.slice/dolor.service")


def sh(command, status=0):
    done = subprocess.run(command, shell=True, capture_output=True, text=True, cwd="/root")
    output = done.stdout + done.stderr
    assert done.returncode == status, f"{command} gave {done.returncode}: {output[-3000:]}"
    return output.strip()


def wait_until(condition, timeout_s=150):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"still false after {timeout_s} s"
        time.sleep(2)
    return value


def shown(name, unit="dolor"):
    return sh(f"systemctl show {unit} --value --property={name}")


def has_swap():
    return "/swap" in Path("/proc/swaps").read_text()


def status(bed="bed1"):
    """Return the bed's retained status, as an enrolled integration reads it."""
    sys.path += [
        str(path) for path in CURRENT.glob("lib/*/site-packages") if str(path) not in sys.path
    ]
    from paho.mqtt import subscribe

    tls = {"ca_certs": AUTHORITY, "certfile": "/root/reader.crt", "keyfile": "/root/reader.key"}
    message = subscribe.simple(f"dolor/{bed}/status", hostname=HOST, port=8883, tls=tls)
    return json.loads(message.payload)


def is_monitoring(but_not_run=None):
    running = shown("InvocationID") != but_not_run and shown("ActiveState") == "active"
    return running and "working: face broker" in shown("StatusText")


def signed_in():
    """Return a function that gets or posts to the ward's page."""
    secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=AUTHORITY))
    opener = urllib.request.build_opener(secure, urllib.request.HTTPCookieProcessor())

    def fetch(path, **form):
        data = urllib.parse.urlencode(form).encode() if form else None
        return opener.open(f"https://{HOST}:8470{path}", data).read().decode()

    fetch("/sign-in", name="kim", password=PASSWORD)
    opener.addheaders = [("X-Form-Token", re.search(r'data-form-token="(\w+)"', fetch("/"))[1])]
    return fetch


def another_version(version, fault=""):
    """Return the installer of a copy of the source."""
    copy = Path("/root/next")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(SOURCE, copy, symlinks=True, ignore=shutil.ignore_patterns("tests", "docs"))
    (copy / "edge/dolor/version.py").write_text(f'__version__ = "{version}"\n')
    with (copy / "edge/dolor/device/agent.py").open("a") as agent:
        agent.write(fault)
    return f"{copy}/systemd/install.sh"


def the_installer_makes_a_ward():
    sh("/mnt/systemd/install.sh ward")
    sh(f"echo {PASSWORD} | dolor ward init --host {HOST} --admin kim")
    sh("dolor ward enrol bed1 reader --camera usb && python3 -m zipfile -e reader.enrol.zip .")


def the_installer_makes_a_bed_that_reads_the_camera():
    assert has_swap()
    sh("/mnt/systemd/install.sh bed1.enrol.zip")
    wait_until(is_monitoring)
    assert sh(f"ps -o user= {shown('MainPID')}") == "dolor"
    assert status()["details"]["certificate_expires"] > time.time()


def with_no_memory_control_there_is_no_swap():
    assert not (UNIT_GROUP / "memory.swap.max").exists() and not has_swap()
    assert Path("/boot/firmware/cmdline.txt").read_text().endswith(" cgroup_enable=memory\n")


def chrony_counts_as_a_time_service():
    assert not status()["clock_synced"]
    server = "'local stratum 1' 'port 11123' 'allow 127.0.0.1' 'cmdport 0' 'bindcmdaddress /'"
    sh(f"chronyd -x {server} 'pidfile /run/time-server.pid'")
    sh("chronyc add server 127.0.0.1 port 11123 iburst")
    wait_until(lambda: status()["clock_synced"])


def a_killed_bed_comes_back_with_its_alarm():
    alarm = wait_until(lambda: status()["alarms"])[0]  # the test pattern has no face
    run, boot = shown("InvocationID"), status()["boot"]
    sh(f"kill -KILL {shown('MainPID')}")
    wait_until(lambda: is_monitoring(but_not_run=run))
    assert status()["boot"] != boot and alarm["id"] in [each["id"] for each in status()["alarms"]]


def a_nurse_answers_it_on_the_page():
    alarm = status()["alarms"][0]
    signed_in()("/beds/bed1/acknowledge", alerts=alarm["id"])
    wait_until(lambda: any(entry["by"] == "kim" for entry in status()["log"]))


def the_watchdog_ends_a_hang():
    run = shown("InvocationID")
    sh(f"kill -STOP {shown('MainPID')}")
    wait_until(lambda: is_monitoring(but_not_run=run))
    assert "Watchdog timeout" in sh("journalctl -u dolor")


def an_upgrade_takes_over():
    before = CURRENT.resolve()
    sh(another_version("9.0.0"))
    assert is_monitoring() and status()["software"] == "9.0.0"
    assert Path("/opt/dolor/previous").resolve() == before != CURRENT.resolve()


def an_upgrade_that_dies_after_its_start_is_undone():
    before = CURRENT.resolve()
    said = sh(another_version("9.0.1", "\nimport signal\nsignal.alarm(25)\n"), status=1)
    assert "running again" in said and CURRENT.resolve() == before
    wait_until(is_monitoring)
    wait_until(lambda: status()["software"] == "9.0.0" and "bed1" in signed_in()("/handover"))


def a_revoked_bed_is_locked_out_and_nobody_else_is():
    sh("dolor ward enrol bed2 --camera usb --out /boot/firmware && dolor ward revoke bed1")
    wait_until(
        lambda: "certificate verify failed" in Path("/var/log/mosquitto/mosquitto.log").read_text()
    )
    assert "broker" not in shown("StatusText") and status()["bed"] == "bed1"


def the_file_on_the_boot_partition_makes_it_another_bed():
    wait_until(is_monitoring)
    assert status("bed2")["status"] == "online" and "bed2" in signed_in()("/handover")
    left = [*Path("/boot/firmware").glob("*.zip"), *Path("/etc/dolor").glob("bed1*")]
    assert left + list(Path("/var/lib/dolor").glob("*bed1*")) == []


def with_memory_control_the_bed_alone_has_no_swap():
    assert has_swap() and (UNIT_GROUP / "memory.swap.max").read_text() == "0\n"
    assert int((UNIT_GROUP / "memory.max").read_text()) == 400 << 20


def the_check_passes_the_broker_and_the_certificates():
    sh("systemctl stop dolor")
    lines = sh("sudo -u dolor dolor check --config /etc/dolor/dolor.toml --json 2>/dev/null; true")
    print(lines)
    found = [json.loads(line) for line in lines.splitlines()]
    verdicts = [each["verdict"] for each in found if each["check"] in ("broker", "certificate")]
    assert verdicts == ["ok"] * 4


FIRST_BOOT = (
    the_installer_makes_a_ward,
    the_installer_makes_a_bed_that_reads_the_camera,
    with_no_memory_control_there_is_no_swap,
    chrony_counts_as_a_time_service,
    a_killed_bed_comes_back_with_its_alarm,
    a_nurse_answers_it_on_the_page,
    the_watchdog_ends_a_hang,
    an_upgrade_takes_over,
    an_upgrade_that_dies_after_its_start_is_undone,
    a_revoked_bed_is_locked_out_and_nobody_else_is,
)
SECOND_BOOT = (
    the_file_on_the_boot_partition_makes_it_another_bed,
    with_memory_control_the_bed_alone_has_no_swap,
    the_check_passes_the_broker_and_the_certificates,
)


def main():
    assert "systemd.wants=trial.service" in Path("/proc/cmdline").read_text(), __doc__
    logging.disable()  # paho warns at each clean disconnection
    name, steps = ("second", SECOND_BOOT) if REBOOTED.exists() else ("first", FIRST_BOOT)
    print(f"\nLinux {sh('uname -r')}, {sh('systemctl --version').splitlines()[0]}")
    try:
        for step in steps:
            step()
            print(f"ok at {time.monotonic():4.0f} s: {step.__name__.replace('_', ' ')}")
    except Exception:
        traceback.print_exc()
        print(sh("journalctl --boot --lines=60 --unit='dolor*' --unit=mosquitto"))
        sys.exit("systemd.debug_shell" in Path("/proc/cmdline").read_text())  # 1 keeps it running
    REBOOTED.touch()
    print(f"{name} boot passed")


if __name__ == "__main__":
    main()
