import type { FastifyInstance } from 'fastify';
import type { Caller, OperationContext } from '../api/operation.js';
import { API_PREFIX } from '../common/api-request.js';
import type { RequestAuthenticator } from './authentication.js';

const MAX_BODY_BYTES = 2 ** 20;

/** Registers the MCP endpoint. Its SDK is loaded on the first request. */
export function registerMcpRoute(
  app: FastifyInstance,
  authenticateRequest: RequestAuthenticator,
  context: Omit<OperationContext, 'caller'>,
): void {
  app.route({
    method: ['POST', 'GET', 'DELETE'],
    url: `${API_PREFIX}/mcp`,
    exposeHeadRoute: false,
    bodyLimit: MAX_BODY_BYTES,
    async onRequest(request) {
      request.setDecorator('caller', await authenticateRequest(request));
    },
    async handler(request) {
      const { handleMcpRequest } = await import('./mcp.js');
      return handleMcpRequest(request, { ...context, caller: request.getDecorator<Caller>('caller') });
    },
  });
}
