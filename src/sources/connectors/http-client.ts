import { UserError } from '../../common/errors.js';
import { splitDocuments } from '../../formats/framing.js';
import { type JsonObject, parseJsonBytes } from '../../formats/json.js';
import { type ConnectorContext, REQUEST_TIMEOUT_MS } from '../connector.js';
import { createNetworkError, createStatusError, TransientSourceError } from '../errors.js';

/** The JSON objects of a response: a streaming endpoint sends any number. A tolerated status gives undefined. */
export type JsonGetter = (
  path: string,
  query?: Record<string, string | number | undefined>,
  toleratedStatuses?: number[],
) => Promise<JsonObject[] | undefined>;

function buildAuthorization({ config: { user }, secret }: ConnectorContext): string | undefined {
  if (user !== undefined) return `Basic ${Buffer.from(`${user}:${secret ?? ''}`).toString('base64')}`;
  return secret && `Bearer ${secret}`;
}

async function* iterateBody({ body }: Response): AsyncIterable<Buffer> {
  try {
    for await (const chunk of body ?? []) yield Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
  } catch (error) {
    throw createNetworkError(error);
  }
}

async function readJsonObjects(response: Response, path: string): Promise<JsonObject[]> {
  const objects: JsonObject[] = [];
  try {
    for await (const { bytes } of splitDocuments(iterateBody(response)))
      objects.push(parseJsonBytes(bytes) as JsonObject);
  } catch (error) {
    if (!(error instanceof UserError) || error.code !== 'invalid') throw error;
    if (!response.headers.get('content-type')?.includes('html')) {
      throw new TransientSourceError(`the response to ${path} is truncated or is not JSON`);
    }
    throw new UserError('invalid', `the response to ${path} is HTML, not JSON: check the source's address and type`);
  }
  return objects;
}

/** Creates a client for a JSON API. It follows no redirect, so the credentials reach only the configured host. */
export function createJsonGetter(context: ConnectorContext, tenantHeader: string): JsonGetter {
  const { url, tenant } = context.config;
  const authorization = buildAuthorization(context);
  const headers = {
    accept: 'application/json',
    ...(authorization && { authorization }),
    ...(tenant && { [tenantHeader]: tenant }),
  };
  return async (path, query = {}, toleratedStatuses = []) => {
    const target = new URL(url.replace(/\/+$/, '') + path);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) target.searchParams.set(name, `${value}`);
    const signal = AbortSignal.any([context.signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
    const response = await fetch(target, { headers, signal, redirect: 'manual' }).catch((error) => {
      throw createNetworkError(error);
    });
    if (response.status === 200) return readJsonObjects(response, path);
    await response.body?.cancel().catch(() => {});
    if (toleratedStatuses.includes(response.status)) return undefined;
    throw createStatusError(response.status, path, response.headers.get('retry-after'));
  };
}
