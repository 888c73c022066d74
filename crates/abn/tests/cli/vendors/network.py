"""Stands before a model on loopback, as its TLS end and as a proxy. Prints both ports."""

import asyncio
import ssl
import sys

model, certificate, key = int(sys.argv[1]), sys.argv[2], sys.argv[3]
CREDENTIALS = b"proxy-authorization: basic dxnlcjpzzwnyzxq="  # user:secret, in lower case


async def copy(reader, writer):
    while chunk := await reader.read(65536):
        writer.write(chunk)
    writer.close()


async def join(reader, writer, port, first=b""):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    far_writer.write(first)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    tls = await asyncio.start_server(lambda r, w: join(r, w, model), "127.0.0.1", 0, ssl=context)
    secure = tls.sockets[0].getsockname()[1]

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if CREDENTIALS not in head.lower():
            writer.write(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n")
            writer.close()
        elif head.startswith(b"CONNECT model.test:443 "):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await join(reader, writer, secure)
        elif head.startswith(b"POST http://model.test/v1/"):
            await join(reader, writer, model, head)

    proxy = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(secure, proxy.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
