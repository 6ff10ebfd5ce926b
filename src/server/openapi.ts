import { z } from 'zod';
import {
  createDocument,
  type ZodOpenApiContentObject,
  type ZodOpenApiOperationObject,
  type ZodOpenApiOverride,
  type ZodOpenApiPathItemObject,
  type ZodOpenApiResponsesObject,
} from 'zod-openapi';
import { isDownload, type Operation } from '../api/operation.js';
import { callerSchema } from '../api/views/caller.js';
import { API_PREFIX, getPathParameters, hasRequestBody } from '../common/api-request.js';
import { CSRF_HEADER, signInSchema } from './authentication.js';
import { HTTP_STATUS_BY_CODE } from './errors.js';

const errorSchema = z.object({
  error: z.object({ code: z.enum([...Object.keys(HTTP_STATUS_BY_CODE), 'internal']), message: z.string() }),
});

const toJsonContent = (schema: z.ZodType): ZodOpenApiContentObject => ({ 'application/json': { schema } });

const createResponses = (content: ZodOpenApiContentObject): ZodOpenApiResponsesObject => ({
  200: { description: 'Success', content },
  default: { $ref: '#/components/responses/Error' },
});

const simplifySchema: ZodOpenApiOverride = ({ jsonSchema, io }) => {
  // Responses may gain fields.
  if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
  // Safe-integer bounds, and a pattern that repeats `format`, tell a reader nothing.
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.format) delete jsonSchema.pattern;
};

function describeOperation(operationId: string, operation: Operation): ZodOpenApiOperationObject {
  const pathNames = getPathParameters(operation);
  const { path = [], other = [] } = Object.groupBy(Object.entries(operation.input.shape), ([name]) =>
    pathNames.includes(name) ? 'path' : 'other',
  );
  const fields = z.strictObject(Object.fromEntries(other));
  return {
    operationId,
    summary: operation.summary,
    tags: [operation.path.split('/')[1] as string],
    'x-access': operation.access,
    requestParams: {
      path: z.object(Object.fromEntries(path)),
      ...(!hasRequestBody(operation) && { query: fields }),
      ...(operation.idempotent && { header: z.object({ 'Idempotency-Key': z.string().optional() }) }),
    },
    ...(hasRequestBody(operation) && {
      requestBody: { required: !fields.safeParse({}).success, content: toJsonContent(fields) },
    }),
    responses: createResponses(
      isDownload(operation)
        ? Object.fromEntries(operation.output.map((mediaType) => [mediaType, { schema: z.string() }]))
        : toJsonContent(operation.output as z.ZodType),
    ),
  };
}

function describeSessionRoutes(): ZodOpenApiPathItemObject {
  const common = {
    tags: ['session'],
    security: [],
    requestParams: { header: z.object({ [CSRF_HEADER]: z.string() }) },
  };
  return {
    post: {
      ...common,
      operationId: 'signIn',
      summary: 'Exchange a key for a session cookie',
      requestBody: { required: true, content: toJsonContent(signInSchema) },
      responses: createResponses(toJsonContent(callerSchema)),
    },
    delete: {
      ...common,
      operationId: 'signOut',
      summary: 'End the session',
      responses: createResponses(toJsonContent(z.object({}))),
    },
  };
}

export function createOpenApiDocument(operations: Record<string, Operation>, cookieName: string): object {
  const paths: Record<string, ZodOpenApiPathItemObject> = { [`${API_PREFIX}/session`]: describeSessionRoutes() };
  for (const [operationId, operation] of Object.entries(operations)) {
    const path = API_PREFIX + operation.path;
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describeOperation(operationId, operation) };
  }
  return createDocument(
    {
      openapi: '3.1.0',
      info: {
        title: 'Spanledger',
        version: '1',
        description: 'Money is an exact decimal string of US dollars. `x-access` is the minimum role of the caller.',
      },
      security: [{ key: [] }, { session: [] }],
      paths,
      components: {
        securitySchemes: {
          key: { type: 'http', scheme: 'bearer' },
          session: { type: 'apiKey', in: 'cookie', name: cookieName },
        },
        responses: { Error: { description: 'A client or server error', content: toJsonContent(errorSchema) } },
      },
    },
    // A field that JSON Schema cannot express accepts any value, instead of failing the whole document.
    { override: simplifySchema, allowEmptySchema: { pipe: true, transform: true, map: true, custom: true } },
  );
}
