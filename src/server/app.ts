import { join } from 'node:path';
import fastifyCookie from '@fastify/cookie';
import fastifyStatic from '@fastify/static';
import Fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from 'fastify';
import type { OperationContext } from '../api/operation.js';
import { operations } from '../api/operations/index.js';
import type { OidcSettings } from '../auth/oidc-settings.js';
import { API_PREFIX } from '../common/api-request.js';
import { UserError } from '../common/errors.js';
import type { TlsOptions } from '../common/listen.js';
import type { RateLimit } from '../common/rate-limit.js';
import { type Db, findLedgerIdentity } from '../database/connection.js';
import type { TemporalContext } from '../workers/connection.js';
import { registerAuthentication } from './authentication.js';
import { sendError } from './errors.js';
import { registerMcpRoute } from './mcp-route.js';
import { registerOperationRoutes } from './routes.js';
import { createSessionCookie } from './session-cookie.js';
import { registerSingleSignOn } from './single-sign-on.js';

export interface AppOptions {
  db: Db;
  temporalContext: TemporalContext;
  logger?: FastifyBaseLogger | undefined;
  temporalUiUrl?: string | undefined;
  /** The directory of the built portal. Defaults to the one in the package. */
  portalDirectory?: string | undefined;
  keyRateLimit?: RateLimit | undefined;
  /** The origin at which browsers reach the server. If it is https and `tls` is not set, a proxy is in front. */
  publicUrl?: string | undefined;
  tls?: TlsOptions | undefined;
  oidc?: OidcSettings | undefined;
  getOtlpUrl?: OperationContext['getOtlpUrl'];
}

/** Intended to stop a runaway client loop. Legitimate scripts stay far below it. */
const DEFAULT_KEY_RATE_LIMIT: RateLimit = { perSecond: 1000, burst: 30_000 };

const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; " +
    "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

/** The portal is a single-page application, so every portal URL serves index.html. */
async function registerPortal(app: FastifyInstance, root: string): Promise<void> {
  await app.register(fastifyStatic, { root, wildcard: false, maxAge: 0 });
  app.get('/*', (request, reply) => {
    const isPortalRoute = !/^\/(?:api|assets)\//.test(request.url);
    return isPortalRoute ? reply.sendFile('index.html') : reply.callNotFound();
  });
}

/**
 * Creates the Fastify app with the API, its OpenAPI document, sessions and the portal. The caller may add routes before
 * it listens.
 */
export async function createApp({
  db,
  temporalContext,
  logger,
  temporalUiUrl,
  portalDirectory,
  keyRateLimit = DEFAULT_KEY_RATE_LIMIT,
  publicUrl,
  tls,
  oidc,
  getOtlpUrl,
}: AppOptions) {
  const isBehindProxy = !tls && publicUrl?.startsWith('https:');
  const app: FastifyInstance = Fastify({
    https: tls ?? null,
    // Only the last entry of X-Forwarded-For is the proxy's own. A client can forge the others.
    trustProxy: isBehindProxy ? (_address, hop) => hop === 0 : false,
    loggerInstance: logger,
    logController: new LogController({ disableRequestLogging: true }),
    requestTimeout: 120_000,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: sendError,
  });
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers(SECURITY_HEADERS);
  });
  const parseJson = app.getDefaultJsonParser('ignore', 'ignore');
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) =>
    body === '' ? done(null, undefined) : parseJson(request, body, done),
  );
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(() => {
    throw new UserError('not_found', `Route not found. ${API_PREFIX}/openapi.json lists the routes.`);
  });
  await app.register(fastifyCookie);

  // Cookies ignore ports, so two ledgers on one host would otherwise sign each other out.
  const cookieName = `spanledger-${(await findLedgerIdentity(db)).id}`;
  const cookie = createSessionCookie(db, cookieName, publicUrl);
  const oidcClient = oidc && new (await import('../auth/oidc-client.js')).OidcClient(oidc);
  const authenticateRequest = registerAuthentication(app, { db, cookie, rateLimit: keyRateLimit, oidcClient });
  if (oidcClient)
    registerSingleSignOn(app, { db, client: oidcClient, cookie, getPublicUrl: () => publicUrl ?? app.listeningOrigin });
  const context = {
    db,
    getTemporalContext: async () => temporalContext,
    temporalUiUrl,
    getOtlpUrl,
    getPublicUrl: () => publicUrl,
  };
  registerOperationRoutes(app, Object.values(operations), authenticateRequest, context);
  registerMcpRoute(app, authenticateRequest, context);

  let document: object | undefined;
  app.get(`${API_PREFIX}/openapi.json`, async () => {
    document ??= (await import('./openapi.js')).createOpenApiDocument(operations, cookieName);
    return document;
  });
  await registerPortal(app, portalDirectory ?? join(import.meta.dirname, '../../portal'));
  return app;
}
