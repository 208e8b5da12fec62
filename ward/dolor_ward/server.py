"""Serving the app."""

import logging
import signal
import socket
import ssl
import threading
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette

from dolor.core.errors import InputError
from dolor_ward.settings import ServerSettings


class Server(uvicorn.Server):
    """Takes its port and certificate at once, so that a mistake is one line and no traceback."""

    def __init__(self, app: Starlette, settings: ServerSettings) -> None:
        config = uvicorn.Config(
            app,
            ssl_certfile=settings.cert_file,
            ssl_keyfile=settings.key_file,
            log_config=None,
            access_log=False,
            proxy_headers=False,  # or anyone could claim a new address for each guess
            server_header=False,
            ws="none",
            lifespan="on",
            timeout_graceful_shutdown=3,
        )
        try:
            config.load()
        except OSError as error:
            cause = (
                "not a certificate and its key"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise InputError(f"{settings.cert_file}, {settings.key_file}: {cause}") from None
        super().__init__(config)
        self._app, self._url = app, settings.url
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        try:
            self._listener = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            raise InputError(f"{settings.url}: cannot listen: {error.strerror}") from None
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.live.is_closing = True  # or it would wait for pages that never hang up
        await super().shutdown(sockets)

    def serve_until_stopped(self) -> None:
        logging.getLogger(__name__).info("the ward is at %s", self._url)
        if threading.current_thread() is threading.main_thread():
            # Uvicorn raises the signal again once it has stopped. By default that would end the
            # process before the database is closed.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        with self._listener, suppress(KeyboardInterrupt):
            self.run([self._listener])
