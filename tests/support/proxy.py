"""A real HTTP and SOCKS5 proxy. It knows one made-up host name, so only proxied traffic can reach that host."""

import asyncio
import contextlib
import re

HOST = "behind-the-proxy.invalid"


class Proxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self.traffic = bytearray()
        self.hang_ups = 0
        """How many of the next connections it closes at once."""
        self.clients = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            first = await reader.readexactly(1)
            self.clients.append(writer)
            if self.hang_ups:
                self.hang_ups -= 1
                await reader.read(100)
                return
            if first == b"\x05":
                await reader.readexactly((await reader.readexactly(1))[0])
                writer.write(b"\x05\x00")
                *_, length = await reader.readexactly(5)
                assert (await reader.readexactly(length + 2))[:-2] == HOST.encode()
                writer.write(b"\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
                first = b""
            elif first == b"C":  # CONNECT
                self.traffic += (head := await reader.readuntil(b"\r\n\r\n"))
                assert HOST.encode() in head
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                first = b""
            upstream_reader, upstream = await asyncio.open_connection("127.0.0.1", self._target_port)
            with contextlib.closing(upstream):
                await asyncio.gather(self._copy(reader, upstream, first), self._copy(upstream_reader, writer))

    async def _copy(self, reader, writer, start=b""):
        while data := await reader.read(65536):
            data, start = re.sub(rb"^(\w+) http://[^/]+", rb"\1 ", start + data), b""
            self.traffic += data
            writer.write(data)
        writer.close()
