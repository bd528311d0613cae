"""streams.py HOST PORT PATH COUNT: opens downloads all at once, and reads them for 3 seconds."""

import asyncio
import ssl
import sys


async def begin(context: ssl.SSLContext) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    host, port, path = sys.argv[1:4]
    reader, writer = await asyncio.open_connection(host, int(port), ssl=context)
    writer.write(f"GET {path} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode())
    if not (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
        sys.exit("a download was refused")
    return reader, writer


async def main() -> None:
    context = ssl.create_default_context()
    streams = await asyncio.gather(*(begin(context) for _ in range(int(sys.argv[4]))))
    for _ in range(3):
        await asyncio.sleep(1)
        if not all([await reader.read(1 << 20) for reader, _ in streams]):
            sys.exit("a download was cut off")


asyncio.run(main())
