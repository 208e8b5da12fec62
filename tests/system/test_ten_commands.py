"""From nothing to three beds on TLS and an answered alarm, by the commands in the manual.

Each machine is a folder, the cameras are simulated, and this test starts what systemd would.
"""

import re
import shlex
import shutil
import ssl
import subprocess
from contextlib import ExitStack

import httpx

from dolor.config import load_config
from dolor_ward.settings import load_ward_config
from tests.support.broker import PATIENCE_S, Subscriber, free_port, wait_until
from tests.support.fakes.rig import ROOT, program
from tests.support.installing import install, offline_python
from tests.support.sites import SiteBroker
from tests.support.wards import PASSWORD

BEDS = ("bed1", "bed2", "bed3")


def manual_commands() -> list[tuple[str, list[str]]]:
    block = (ROOT / "docs" / "install.md").read_text().split("```")[1]
    lines = re.findall(r"^(\w+)\$ (.*)", block, re.MULTILINE)
    return [(machine, shlex.split(line, comments=True)) for machine, line in lines]


def test_the_manual_gives_a_working_ward_in_at_most_ten_commands(tmp_path):
    program("mosquitto")
    commands, env = manual_commands(), offline_python(tmp_path)
    assert len(commands) <= 10
    broker_port, page_port = free_port(), free_port()
    server = tmp_path / "server"
    ward_path = server / "etc/dolor/ward.toml"
    stand_ins = {"ward4.example.org": "localhost", "picamera2": "simulated"}
    for machine, words in commands:
        root = tmp_path / machine
        root.mkdir(exist_ok=True)
        match [stand_ins.get(word, word) for word in words]:
            case ["sudo", "systemd/install.sh", word]:
                install(root, env, root / word if "." in word else word)
            case ["sudo", "dolor", "ward", *more]:
                ports = ["--broker-port", f"{broker_port}", "--page-port", f"{page_port}"]
                command = [root / "opt/dolor/venv/bin/dolor", "ward", "--config", ward_path, *more]
                command += ports * (more[0] == "init")
                subprocess.run(command, cwd=root, input=PASSWORD, text=True, check=True)
            case ["scp", name, target]:
                (folder := tmp_path / target.partition(":")[0]).mkdir()
                shutil.copy(root / name, folder)
            case other:
                raise AssertionError(f"the manual has a command that is not tried: {other}")

    with ExitStack() as stack:
        stack.enter_context(SiteBroker(ward_path.parent, broker_port))
        for machine, unit in (("server", "dolor-ward"), *((bed, "dolor") for bed in BEDS)):
            root = tmp_path / machine
            if machine != "server":
                with (root / "etc/dolor/dolor.toml").open("a") as settings:
                    settings.write(f'[device]\nstate_dir = "{root}/state"\n')
            text = (root / f"etc/systemd/system/{unit}.service").read_text()
            words = re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1].split()
            command = [f"{root}{word}" if word.startswith("/") else word for word in words]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)

        trust = ssl.create_default_context(cafile=load_ward_config(ward_path).mqtt.ca_file)
        transport = httpx.HTTPTransport(verify=trust, retries=8)
        url = f"https://localhost:{page_port}"
        page = httpx.Client(base_url=url, transport=transport, timeout=PATIENCE_S)
        stack.enter_context(page).post("/sign-in", data={"name": "kim", "password": PASSWORD})
        token = re.search(r'data-form-token="(\w+)"', page.get("/").text)[1]

        watch = [server / "opt/dolor/venv/bin/dolor", "ward", "--config", ward_path, "enrol"]
        subprocess.run([*watch, "reader"], cwd=server, check=True)
        shutil.unpack_archive(server / "reader.enrol.zip", server)
        heard = Subscriber(load_config(server / "dolor.toml").mqtt, "dolor/#", receipts=False)
        stack.callback(heard.close)
        for bed in BEDS:
            heard.wait_for("assessment", 300, bed=bed, state="no_signs")
        alarm = heard.wait_for("alert", 300, bed="bed2", kind="pain", event="raised")
        answer = {"data": {"alerts": alarm["id"]}, "headers": {"X-Form-Token": token}}
        wait_until(lambda: page.post("/beds/bed2/acknowledge", **answer).is_success)
        assert heard.wait_for("alert", id=alarm["id"], event="acknowledged")["by"] == "kim"
