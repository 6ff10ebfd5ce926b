import { once } from 'node:events';
import type { ServerHttp2Session } from 'node:http2';
import type { Server, Socket } from 'node:net';
import { DRAIN_TIMEOUT_MS, type TlsOptions, waitForListening } from '../../common/listen.js';
import { withTimeout } from '../../common/timeout.js';
import { ExportProcessor, type ReceiverLogger } from './export-processor.js';
import { createGrpcReceiver } from './grpc.js';
import { createHttpReceiver } from './http.js';
import { DEFAULT_THROTTLE_LIMITS, Throttle, type ThrottleLimits } from './throttle.js';
import type { IngestHandler } from './types.js';

export interface ReceiverOptions {
  host: string;
  /** 0 picks a free port. */
  httpPort: number;
  grpcPort: number;
  tls?: TlsOptions | undefined;
  handler: IngestHandler;
  logger: ReceiverLogger;
  limits?: Partial<ThrottleLimits>;
  /** How long `close` waits for in-flight requests. Clients retry the ones that it aborts. */
  drainTimeoutMs?: number;
}

export interface Receivers {
  httpUrl: string;
  grpcUrl: string;
  close(): Promise<void>;
}

export async function startReceivers(options: ReceiverOptions): Promise<Receivers> {
  const { host, handler, logger, drainTimeoutMs = DRAIN_TIMEOUT_MS } = options;
  const processor = new ExportProcessor(
    handler,
    new Throttle({ ...DEFAULT_THROTTLE_LIMITS, ...options.limits }),
    logger,
  );
  const httpServer = createHttpReceiver(processor, options.tls);
  const grpcServer = createGrpcReceiver(processor, options.tls);
  const servers: Server[] = [httpServer, grpcServer];

  const sessions = new Set<ServerHttp2Session>();
  const sockets = new Set<Socket>();
  grpcServer.on('session', (session) => trackUntilClosed(sessions, session));
  for (const server of servers) server.on('connection', (socket) => trackUntilClosed(sockets, socket));

  async function close(): Promise<void> {
    const stopped = servers.map((server) => new Promise((resolve) => server.close(resolve)));
    const drained = processor.drain();
    for (const session of sessions) session.close();
    await withTimeout(drainTimeoutMs, Promise.all([drained, ...stopped])).catch(() => {});
    for (const socket of sockets) socket.destroy();
  }

  try {
    const httpUrl = await listen(httpServer, host, options.httpPort, 'OTLP/HTTP');
    const grpcUrl = await listen(grpcServer, host, options.grpcPort, 'OTLP/gRPC');
    for (const server of servers) server.on('error', (err) => logger.error({ err }, 'Could not accept a connection'));
    return { httpUrl, grpcUrl, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function trackUntilClosed<T extends Socket | ServerHttp2Session>(openItems: Set<T>, item: T): void {
  openItems.add(item);
  item.once('close', () => openItems.delete(item));
}

const listen = (server: Server, host: string, port: number, protocol: string): Promise<string> =>
  waitForListening(
    { server, host, port, purpose: `receive ${protocol}` },
    once(server.listen(port, host), 'listening'),
  );
