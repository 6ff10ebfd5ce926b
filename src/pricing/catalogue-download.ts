import { UserError } from '../common/errors.js';
import { type Catalogue, parseCatalogue } from './catalogue.js';

const DOWNLOAD_TIMEOUT_MS = 60_000;
const MAX_DOWNLOAD_BYTES = 16 * 2 ** 20;

async function readBody(url: URL): Promise<string> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
  if (!response.ok) {
    await response.body?.cancel();
    throw new Error(`the server responded with HTTP ${response.status}`);
  }
  const chunks: Uint8Array[] = [];
  let byteCount = 0;
  for await (const chunk of response.body ?? []) {
    byteCount += chunk.length;
    if (byteCount > MAX_DOWNLOAD_BYTES) throw new Error(`the response exceeds ${MAX_DOWNLOAD_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** Downloads and validates a genai-prices data file. Errors quote neither the URL's query nor the response. */
export async function downloadCatalogue(address: string): Promise<Catalogue> {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new UserError('invalid', 'The catalogue URL must be an http or https URL without a user name or password.');
  let json: unknown;
  try {
    json = JSON.parse(await readBody(url));
  } catch (cause) {
    const error = cause as Error;
    const reason =
      error instanceof SyntaxError
        ? 'the response is not JSON'
        : (error.cause instanceof Error && error.cause.message) || error.message;
    throw new UserError('invalid', `Cannot download ${url.origin}${url.pathname}: ${reason}.`, { cause });
  }
  return parseCatalogue(json);
}
