"""usage: delay.py MILLISECONDS PORT:PORT...

Relays each first port on the loopback address to the second, and delays every byte each way, as netem would.
Not every kernel has netem.
"""

import asyncio
import contextlib
import functools
import sys

ADDRESS = "127.0.0.1"


async def forward(reader, writer, seconds):
    clock, queue = asyncio.get_running_loop().time, asyncio.Queue(1024)

    async def deliver():
        while item := await queue.get():
            await asyncio.sleep(item[0] - clock())
            writer.write(item[1])
        writer.close()

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            await queue.put((clock() + seconds, data))
    await queue.put(None)
    await delivering


async def relay(port, seconds, reader, writer):
    far_reader, far_writer = await asyncio.open_connection(ADDRESS, port)
    await asyncio.gather(forward(reader, far_writer, seconds), forward(far_reader, writer, seconds))


async def main(milliseconds, *pairs):
    ports = [map(int, pair.split(":")) for pair in pairs]
    seconds = float(milliseconds) / 1000
    servers = [await asyncio.start_server(functools.partial(relay, far, seconds), ADDRESS, near) for near, far in ports]
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
