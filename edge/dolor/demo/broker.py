"""A broker inside this process, on loopback, so that the demos need nothing installed."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from amqtt.broker import Broker

from dolor.protocol.settings import MqttSettings

_PATIENCE_S = 30


@contextmanager
def embedded_broker() -> Iterator[MqttSettings]:
    """Run amqtt on a free port, and yield the settings that reach it. It speaks 3.1.1 only."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(_start(address), loop).result(_PATIENCE_S)
        try:
            yield MqttSettings(broker=f"mqtt://{address}", protocol="3.1.1")
        finally:
            asyncio.run_coroutine_threadsafe(_stop(broker), loop).result(_PATIENCE_S)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(address: str) -> Broker:
    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": anyone})
    await broker.start()
    return broker


async def _stop(broker: Broker) -> None:
    await broker.shutdown()
    left = asyncio.all_tasks() - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)
