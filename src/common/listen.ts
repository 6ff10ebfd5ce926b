import { type AddressInfo, isIPv6, type Server } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { UserError } from './errors.js';
import { getErrorMessage } from './logger.js';

/**
 * How long in-flight requests may take at shutdown. An aborted request was not acknowledged, so its client resends it.
 */
export const DRAIN_TIMEOUT_MS = 6000;

/** A certificate chain and its private key, in PEM. */
export interface TlsOptions {
  cert: string;
  key: string;
}

interface Listener {
  server: Server;
  host: string;
  port: number;
  /** Completes "Cannot ..." in the error message, for example "serve the API". */
  purpose: string;
}

/** Waits for the server to listen, and returns its base URL. */
export async function waitForListening({ server, host, port, purpose }: Listener, listening: Promise<unknown>) {
  try {
    await listening;
  } catch (cause) {
    const reason =
      (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'the port is in use' : getErrorMessage(cause);
    throw new UserError('unavailable', `Cannot ${purpose} on ${host} port ${port}: ${reason}`, { cause });
  }
  return `${server instanceof TlsServer ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
