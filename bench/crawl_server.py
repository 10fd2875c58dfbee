"""A mock HTTP server for the crawl benchmark. Serves gzipped pages from memory, on loopback.

Prints its port on startup. `/request-times` returns the arrival time of every other request.
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

PAGE_HEADERS = "Content-Type: text/html; charset=utf-8\r\nContent-Encoding: gzip\r\n"


def build_response(body: bytes, headers: str = "") -> bytes:
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    return head.encode() + body


class MockServer:
    def __init__(self, page_files: list[Path]) -> None:
        self.responses = [build_response(file.read_bytes(), PAGE_HEADERS) for file in page_files]
        self.request_times: list[float] = []

    def handle_request(self, path: bytes) -> bytes:
        if path == b"/request-times":
            return build_response(json.dumps(self.request_times).encode())
        self.request_times.append(time.monotonic())
        page_number = re.search(rb"\d+", path)
        if not page_number:
            return build_response(b"")
        return self.responses[int(page_number[0]) % len(self.responses)]

    async def handle_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        try:
            while True:
                request = await reader.readuntil(b"\r\n\r\n")
                writer.write(self.handle_request(request.split()[1]))
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def serve_pages(page_files: list[Path]) -> None:
    server = await asyncio.start_server(MockServer(page_files).handle_connection, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve_pages([Path(argument) for argument in sys.argv[1:]]))
