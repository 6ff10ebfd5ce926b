import { type GetObservationsV2Request, LangfuseAPIClient, LangfuseAPIError } from '@langfuse/core';
import { UserError } from '../../common/errors.js';
import { isObject } from '../../formats/json.js';
import { type ConnectorFactory, REQUEST_TIMEOUT_MS, toJsonDocument } from '../connector.js';
import { createNetworkError, createStatusError, TransientSourceError } from '../errors.js';
import { toIsoTime } from '../time-ranges.js';

const PATH = '/api/public/v2/observations';
const PAGE_SIZE = 1000;
const OBSERVATIONS_PER_DOCUMENT = 100;
const FIELDS = 'core,basic,metadata,model,usage,prompt,io';
/** Langfuse truncates each metadata value to this many characters, unless `expandMetadata` names its key. */
const METADATA_LENGTH = 200;
/** Keeps the URL within the 8 KB that proxies accept by default. */
const MAX_EXPANDED_KEYS_LENGTH = 5000;

function toSourceError(error: unknown): UserError {
  if (!(error instanceof LangfuseAPIError) || error.statusCode === undefined) return createNetworkError(error);
  if (error.statusCode === 200) return new TransientSourceError(`the response to ${PATH} is truncated or is not JSON`);
  const detail = error.statusCode === 404 ? `${PATH}, which needs Langfuse 4` : PATH;
  return createStatusError(error.statusCode, detail, error.rawResponse?.headers.get('retry-after'));
}

const listTruncatedKeys = (observations: { metadata?: unknown }[]): string[] =>
  observations.flatMap(({ metadata }) =>
    Object.entries(isObject(metadata) ? metadata : {}).flatMap(([key, value]) =>
      typeof value === 'string' && value.length >= METADATA_LENGTH ? [key] : [],
    ),
  );

export const createConnector: ConnectorFactory = ({ config, secret, signal }) => {
  const client = new LangfuseAPIClient({ environment: config.url, username: config.user, password: secret });

  async function fetchPage(request: GetObservationsV2Request) {
    const options = { maxRetries: 0, timeoutInSeconds: REQUEST_TIMEOUT_MS / 1000, abortSignal: signal };
    const page = await client.observations.getMany(request, options).catch((error) => {
      throw toSourceError(error);
    });
    if (Array.isArray(page?.data)) return page;
    throw new UserError('invalid', `the response to ${PATH} has no observations: check the source's address and type`);
  }

  return {
    async probe() {
      await fetchPage({ fields: 'core', limit: 1, fromStartTime: toIsoTime(Date.now() - 60_000) });
      return {};
    },

    async *readPages({ window, cursor }) {
      const times = { fromStartTime: toIsoTime(window.fromMs), toStartTime: toIsoTime(window.toMs) };
      const expandedKeys = new Set<string>();
      for (;;) {
        const expandMetadata = [...expandedKeys].join(',') || undefined;
        const { data, meta } = await fetchPage({ ...times, fields: FIELDS, limit: PAGE_SIZE, cursor, expandMetadata });

        const truncatedKeys = [...new Set(listTruncatedKeys(data)).difference(expandedKeys)];
        let length = expandMetadata?.length ?? 0;
        const expandableKeys = truncatedKeys.filter((key) => {
          length += encodeURIComponent(`,${key}`).length;
          return !key.includes(',') && length <= MAX_EXPANDED_KEYS_LENGTH;
        });
        for (const key of expandableKeys) expandedKeys.add(key);
        if (expandableKeys.length > 0) continue;

        // A page may be short or empty and still have a successor.
        cursor = meta?.cursor || undefined;
        const documents = [];
        while (data.length > 0) documents.push(toJsonDocument({ data: data.splice(0, OBSERVATIONS_PER_DOCUMENT) }));
        yield { documents, cursor, truncationLength: truncatedKeys.length > 0 ? METADATA_LENGTH : undefined };
        if (cursor === undefined) return;
      }
    },
  };
};
