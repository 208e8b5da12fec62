"""Write a ward's history with the first release, and what that release exported of it.

Run from the root of a checkout of d962a32, with its own Python and Mosquitto on the path:
PYTHONPATH=. python make.py FOLDER. Every patient is simulated.
"""

import gzip
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from dolor.config.delivery import AlarmSettings
from tests.broker import Broker, wait_until
from tests.wards import Agent, running_ward


def post(client, bed, action, **fields):
    client.post(f"/beds/{bed}/{action}", data=fields).raise_for_status()


def ring(ward, agent, bed):
    agent.face = "pain"
    return wait_until(lambda: (tile := ward.tile(bed)) and tile.alarms)[0].ids[0]


def live(ward, broker):
    nurse, admin = ward.client(), ward.client("admin")
    with Agent(broker.settings(), id="bed1", alarms=AlarmSettings(remind_s=10)) as agent:
        alert = ring(ward, agent, "bed1")
        post(nurse, "bed1", "acknowledge", alerts=alert)
        post(admin, "bed1", "acknowledge", alerts=ring(ward, agent, "bed1"))  # the reminder
        agent.face = "calm"
        post(nurse, "bed1", "score", scale="CPOT", total=5, note="first patient")
        post(nurse, "bed1", "note", kind="treatment", note="morphine, first patient")
        post(nurse, "bed1", "mark", alert=alert, verdict="pain")
        post(nurse, "bed1", "command", command="discharge")
        post(nurse, "bed1", "note", kind="note", note="second patient, é")
        wait_until(lambda: ward.tile("bed1").headline == "No signs, but")
    with Agent(broker.settings(), id="bed1"):  # a new card, so the stay is "" again
        wait_until(lambda: ward.station.beds["bed1"].stay.stay == "")
        ward.wait_for("No signs, but", "bed1")
        post(nurse, "bed1", "score", scale="NRS", total=0, note="third patient")
        post(nurse, "bed1", "note", kind="treatment", note="paracetamol, third patient")
    with Agent(broker.settings(), id="bed2") as agent:  # it ends with an alarm unanswered
        ring(ward, agent, "bed2")
        wait_until(lambda: agent.bed.outbox_size == 0)
    return nurse


out = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
    broker = Broker(Path(folder))
    broker.start()
    stack.callback(broker.stop)
    with running_ward(Path(folder), broker.settings()) as ward:
        nurse = live(ward, broker)
        for bed in ("bed1", "bed2"):
            export = nurse.get(f"/beds/{bed}/export?format=csv&period=all")
            (out / f"{bed}.csv").write_bytes(export.content)
    with ward.path.open("rb") as plain, gzip.GzipFile(out / "ward.db.gz", "wb", mtime=0) as packed:
        shutil.copyfileobj(plain, packed)
