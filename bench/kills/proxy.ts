import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '../../src/embedded/ports.js';

/** A TCP proxy to `targetPort` on loopback, whose connections can be dropped. */
export async function startProxy(targetPort: number) {
  const sockets = new Set<Socket>();
  let isDroppingResponses = false;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: targetPort, host: LOOPBACK, noDelay: true });
    client.pipe(upstream);
    upstream.on('data', (bytes) => isDroppingResponses || client.write(bytes));
    for (const [socket, peerSocket] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        peerSocket.destroySoon();
      });
    }
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const destroySockets = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: (server.address() as AddressInfo).port,
    /** Discards responses first, so that the server commits writes that its clients never see acknowledged. */
    async dropConnections() {
      isDroppingResponses = true;
      await sleep(300);
      destroySockets();
      isDroppingResponses = false;
    },
    close() {
      server.close();
      destroySockets();
    },
  };
}
