import { UserError } from '../common/errors.js';
import { sanitizeLabel } from '../common/label.js';
import { mapConcurrently } from '../common/map-concurrently.js';
import { THREAD_COUNT } from '../common/threads.js';
import type { DigestJob } from '../ingest/digest-job.js';
import { createAdaptiveDigester } from '../ingest/digest-threads.js';
import type { Connector, ConnectorFactory, DigestedPage, ReadRequest, SourcePage } from './connector.js';
import { UnreachableSourceError } from './errors.js';
import { readSecret } from './secret.js';
import type { SourceConfig } from './source-config.js';
import { SOURCE_TRAITS, type SourceType } from './source-types.js';
import { splitRange, type TimeRange } from './time-ranges.js';

/** Each client library is loaded only when a source of its type is read. */
const CONNECTOR_MODULES: Record<SourceType, () => Promise<{ createConnector: ConnectorFactory }>> = {
  clickhouse: () => import('./connectors/clickhouse-repository.js'),
  signoz: () => import('./connectors/clickhouse-repository.js'),
  s3: () => import('./connectors/s3.js'),
  tempo: () => import('./connectors/tempo.js'),
  jaeger: () => import('./connectors/jaeger.js'),
  langfuse: () => import('./connectors/langfuse.js'),
  litellm: () => import('./connectors/litellm-repository.js'),
};

export async function openConnector(config: SourceConfig, signal?: AbortSignal): Promise<Connector & AsyncDisposable> {
  const [{ createConnector }, secret] = await Promise.all([CONNECTOR_MODULES[config.type](), readSecret(config)]);
  const closing = new AbortController();
  const connector = createConnector({ config, secret, signal: AbortSignal.any([closing.signal, signal ?? []].flat()) });
  return {
    ...connector,
    async [Symbol.asyncDispose]() {
      closing.abort();
      await connector.close?.();
    },
  };
}

/** Checks the address and the credentials. A store that does not respond is a wrong address here, and is not retried. */
export function probeConnector(connector: Connector): ReturnType<Connector['probe']> {
  return connector.probe().catch((error) => {
    throw error instanceof UnreachableSourceError ? new UserError('invalid', error.message) : error;
  });
}

export const listWindows = (connector: Connector, type: SourceType, range: TimeRange, nowMs: number): TimeRange[] =>
  connector.listUploadWindows?.(range, nowMs) ?? splitRange(range, SOURCE_TRAITS[type].windowMs);

export interface DigestOptions extends Pick<DigestJob, 'principal' | 'settings' | 'hashKey'> {
  /** Spans that start outside this range are excluded. */
  range: TimeRange | undefined;
}

const digestAdaptively = createAdaptiveDigester();

/** Reads a window, and yields its pages in order with their text replaced by digests. */
export async function* digestWindow(
  connector: Connector,
  request: ReadRequest,
  { range, ...jobOptions }: DigestOptions,
): AsyncIterable<DigestedPage> {
  async function digestPage(page: SourcePage): Promise<DigestedPage> {
    const { documents = [], startIndex = 0, rowFormat, truncationLength, ...progress } = page;
    if (documents.length === 0) return progress;
    try {
      const store = { rowFormat, truncationLength, range };
      return { ...progress, batch: await digestAdaptively({ ...jobOptions, documents, startIndex, store }) };
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      const origin = page.object ? `the object ${sanitizeLabel(page.object.key)}` : 'a response';
      return { ...progress, problem: `cannot read ${origin}: ${error.message}` };
    }
  }
  // A failure is deferred until the pages before it are yielded, so that a retry does not request them again.
  let failure: { error: unknown } | undefined;
  async function* readUntilFailure(): AsyncIterable<SourcePage> {
    try {
      yield* connector.readPages(request);
    } catch (error) {
      failure = { error };
    }
  }
  yield* mapConcurrently(readUntilFailure(), digestPage, 2 * THREAD_COUNT);
  if (failure) throw failure.error;
}
