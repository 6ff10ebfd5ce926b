import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import {
  type Caller,
  type Download,
  executeOperation,
  isDownload,
  type Operation,
  type OperationContext,
  requireAccess,
} from '../api/operation.js';
import { API_PREFIX, hasRequestBody, PATH_PARAMETER } from '../common/api-request.js';
import { UserError } from '../common/errors.js';
import type { RequestAuthenticator } from './authentication.js';
import { createFileSender } from './downloads.js';

/** Large enough for a provider bill or a price file. Other callers send only small bodies. */
const MAX_OPERATOR_BODY_BYTES = 64 * 2 ** 20;
const MAX_BODY_BYTES = 2 ** 20;

interface JsonSchema {
  type?: string;
  items?: JsonSchema;
}

function getFieldSchemas({ input }: Operation): Map<string, JsonSchema> {
  const { properties = {} } = z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' });
  return new Map(Object.entries(properties as Record<string, JsonSchema>));
}

/**
 * Coerces a path or query string to the type in `schema`. A value that cannot be coerced is left for validation to
 * reject.
 */
function coerceParameter(value: unknown, schema: JsonSchema | undefined): unknown {
  if (schema?.type === 'array') return [value].flat().map((item) => coerceParameter(item, schema.items));
  if (typeof value !== 'string') return value;
  if ((schema?.type === 'integer' || schema?.type === 'number') && /^-?\d+(\.\d+)?$/.test(value)) return Number(value);
  if (schema?.type === 'boolean' && (value === 'true' || value === 'false')) return value === 'true';
  return value;
}

function extractInput(
  request: FastifyRequest,
  operation: Operation,
  fieldSchemas: ReadonlyMap<string, JsonSchema>,
): object {
  const coerceAll = (parameters: unknown) =>
    Object.entries(parameters as object).map(
      ([name, value]) => [name, coerceParameter(value, fieldSchemas.get(name))] as const,
    );
  const body = request.body ?? {};
  if (typeof body !== 'object' || Array.isArray(body))
    throw new UserError('invalid', 'The body must be a JSON object.');
  if (hasRequestBody(operation) && coerceAll(request.query).length > 0) {
    throw new UserError('invalid', `A ${operation.method} takes its fields in a JSON body, not in the query.`);
  }
  const idempotencyKey = operation.idempotent ? request.headers['idempotency-key'] : undefined;
  const input = new Map<string, unknown>([...coerceAll(request.query), ...Object.entries(body)]);
  for (const [name, value] of [
    ...coerceAll(request.params),
    ...(idempotencyKey === undefined ? [] : [['id', idempotencyKey] as const]),
  ]) {
    if (input.has(name) && input.get(name) !== value)
      throw new UserError('invalid', `${name} is given twice with different values.`);
    input.set(name, value);
  }
  return Object.fromEntries(input);
}

export function registerOperationRoutes(
  app: FastifyInstance,
  operations: Operation[],
  authenticateRequest: RequestAuthenticator,
  context: Omit<OperationContext, 'caller'>,
): void {
  const sendFile = createFileSender();
  app.decorateRequest('caller', null);
  for (const operation of operations) {
    let fieldSchemas: Map<string, JsonSchema> | undefined;
    app.route({
      method: operation.method,
      url: API_PREFIX + operation.path.replace(PATH_PARAMETER, ':$1'),
      exposeHeadRoute: false,
      bodyLimit: operation.access === 'operator' ? MAX_OPERATOR_BODY_BYTES : MAX_BODY_BYTES,
      // Runs before the body is read, so that an unauthenticated client cannot make the server parse one.
      async onRequest(request) {
        const caller = await authenticateRequest(request);
        requireAccess(operation, caller);
        request.setDecorator('caller', caller);
      },
      async handler(request, reply) {
        fieldSchemas ??= getFieldSchemas(operation);
        const caller = request.getDecorator<Caller>('caller');
        const result = await executeOperation(
          operation,
          { ...context, caller },
          extractInput(request, operation, fieldSchemas),
        );
        return isDownload(operation) ? sendFile(reply, caller, result as Download) : result;
      },
    });
  }
}
