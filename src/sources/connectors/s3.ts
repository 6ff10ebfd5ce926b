import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { GetObjectCommand, ListObjectsV2Command, S3Client, S3ServiceException } from '@aws-sdk/client-s3';
import { UserError } from '../../common/errors.js';
import { sanitizeLabel } from '../../common/label.js';
import { mapConcurrently } from '../../common/map-concurrently.js';
import { DAY_MS, HOUR_MS } from '../../common/time.js';
import { readFileChunks } from '../../formats/chunks.js';
import { MAX_TIME_US, MIB } from '../../formats/limits.js';
import {
  type ConnectorContext,
  type ConnectorFactory,
  REQUEST_TIMEOUT_MS,
  type SourcePage,
  type StoredObject,
} from '../connector.js';
import { createNetworkError, createStatusError, MissingSecretError, TransientSourceError } from '../errors.js';
import { splitRange, type TimeRange, toIsoTime } from '../time-ranges.js';

const FETCH_CONCURRENCY = 8;
/** Smaller objects are fetched ahead, whole. Larger ones are streamed in turn. */
const MAX_PREFETCH_BYTES = 4 * MIB;
const CLOCK_SKEW_MS = HOUR_MS;
const END_OF_TIME_MS = MAX_TIME_US / 1000;
/** Hidden files, directory markers, and the exporter's other signals. */
const IGNORED_KEY = /(^|\/)(\.[^/]*|[^/]*(metrics|profiles)_[\da-f-]+\.[^/]+|)$/;

type ListedObject = StoredObject & { size: number };

function toSourceError(error: unknown): UserError {
  if (error instanceof Error && error.name === 'CredentialsProviderError') {
    return new MissingSecretError('no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY');
  }
  const status = (error as Partial<S3ServiceException>).$metadata?.httpStatusCode;
  if (status === undefined) return createNetworkError(error);
  if (status === 200) return new TransientSourceError('the response is truncated or is not from S3');
  const code = error instanceof S3ServiceException ? error.name.replace(/\W/g, '').slice(0, 64) : 'not an S3 response';
  return createStatusError(code === 'RequestTimeout' ? 408 : status, code);
}

/** With a custom endpoint, the SDK's provider chain is not used, so no instance metadata address is contacted. */
function resolveCredentials({ config, secret }: ConnectorContext) {
  if (config.user && secret) return { accessKeyId: config.user, secretAccessKey: secret };
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = process.env;
  if (AWS_ACCESS_KEY_ID && AWS_SECRET_ACCESS_KEY) {
    const sessionToken = AWS_SESSION_TOKEN || undefined;
    return { accessKeyId: AWS_ACCESS_KEY_ID, secretAccessKey: AWS_SECRET_ACCESS_KEY, sessionToken };
  }
  if (config.endpoint === undefined) return undefined;
  throw new MissingSecretError('AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set in the process that reads it');
}

export const createConnector: ConnectorFactory = (context) => {
  const { config, signal: abortSignal } = context;
  const [, bucket, path = ''] = /^s3:\/\/([^/]+)\/?(.*)$/is.exec(config.url) ?? [];
  const prefix = path === '' || path.endsWith('/') ? path : `${path}/`;
  const client = new S3Client({
    endpoint: config.endpoint,
    forcePathStyle: config.endpoint !== undefined,
    region: process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || 'us-east-1',
    followRegionRedirects: true,
    credentials: resolveCredentials(context),
    // The mode `auto` would query the instance metadata address. Temporal does the retries.
    defaultsMode: 'standard',
    maxAttempts: 1,
    requestHandler: { connectionTimeout: 10_000, socketTimeout: REQUEST_TIMEOUT_MS },
  });
  const rethrow = (error: unknown): never => {
    throw toSourceError(error);
  };
  const listObjects = (options: Omit<ListObjectsV2Command['input'], 'Bucket'>) =>
    client
      .send(new ListObjectsV2Command({ Bucket: bucket, Prefix: prefix, ...options }), { abortSignal })
      .catch(rethrow);

  function getPartitionKey(timeMs: number): string {
    const [year, month, day] = toIsoTime(timeMs).split(/[-T]/);
    return `${prefix}year=${year}/month=${month}/day=${day}`;
  }

  /** The keys of a window. The last window also has every key that is not in the exporter's default layout. */
  function listKeyRanges({ fromMs, toMs }: TimeRange): { after: string; before?: string }[] {
    if (toMs < END_OF_TIME_MS) return [{ after: getPartitionKey(fromMs), before: getPartitionKey(toMs) }];
    return [{ after: '', before: `${prefix}year=` }, { after: getPartitionKey(fromMs) }];
  }

  async function* listPages(after: string, before: string | undefined, minModifiedMs: number) {
    let token: string | undefined;
    do {
      const page = await listObjects({ StartAfter: after || undefined, ContinuationToken: token });
      const listed = page.Contents ?? [];
      const inRange = listed.filter(({ Key = '' }) => before === undefined || Key < before);
      yield inRange.flatMap(({ Key: key = '', ETag: etag = '', Size: size = 0, LastModified }): ListedObject[] =>
        size > 0 && !IGNORED_KEY.test(key) && !(Number(LastModified) < minModifiedMs) ? [{ key, etag, size }] : [],
      );
      if (inRange.length < listed.length || !page.IsTruncated) return;
      token = page.NextContinuationToken;
    } while (token);
    throw new TransientSourceError('a truncated listing has no continuation token');
  }

  async function* streamObject({ key }: StoredObject): AsyncIterable<Buffer> {
    try {
      const { Body } = await client.send(new GetObjectCommand({ Bucket: bucket, Key: key }), { abortSignal });
      yield* Body as Readable;
    } catch (error) {
      const isUnreadable = error instanceof S3ServiceException && /^(NoSuchKey|InvalidObjectState)$/.test(error.name);
      throw isUnreadable
        ? new UserError('not_found', `it was deleted or archived (${error.name})`)
        : toSourceError(error);
    }
  }

  async function prefetchObject(object: ListedObject) {
    if (object.size > MAX_PREFETCH_BYTES) return { object, body: streamObject(object) };
    const content = buffer(streamObject(object));
    await content.catch(() => {});
    const replay = async function* () {
      yield await content;
    };
    return { object, body: replay() };
  }

  async function* readObject({ key, etag }: StoredObject, body: AsyncIterable<Buffer>): AsyncIterable<SourcePage> {
    const object = { key, etag };
    let storeError: unknown;
    const trackedBody = async function* () {
      try {
        yield* body;
      } catch (error) {
        if (!(error instanceof UserError && error.code === 'not_found')) storeError = error;
        throw error;
      }
    };
    try {
      for await (const chunk of readFileChunks(trackedBody())) yield { ...chunk, object };
      yield { object, cursor: key };
    } catch (error) {
      if (storeError || !(error instanceof UserError)) throw storeError ?? error;
      yield { object, cursor: key, problem: `cannot read the object ${sanitizeLabel(key)}: ${error.message}` };
    }
  }

  return {
    async probe() {
      const { Contents = [] } = await listObjects({ MaxKeys: 1 });
      if (Contents.length > 0) return {};
      throw new UserError('invalid', `the bucket has no object under the prefix "${prefix}": check the source's URL`);
    },

    /** A partition is the upload time in the collector's time zone, and a span may be uploaded at any later time. */
    listUploadWindows({ fromMs }, nowMs) {
      const getDayStartMs = (timeMs: number) => Math.floor(timeMs / DAY_MS) * DAY_MS;
      const todayMs = getDayStartMs(nowMs);
      const days = splitRange({ fromMs: getDayStartMs(fromMs - DAY_MS / 2 - CLOCK_SKEW_MS), toMs: todayMs }, DAY_MS);
      return [...days, { fromMs: todayMs, toMs: END_OF_TIME_MS }];
    },

    async *readPages({ window, cursor = '', minUploadMs, filterUnreadObjects }) {
      for (const { after, before } of listKeyRanges(window)) {
        if (before !== undefined && cursor >= before) continue;
        for await (const objects of listPages(cursor > after ? cursor : after, before, minUploadMs - CLOCK_SKEW_MS)) {
          const unread = await filterUnreadObjects(objects);
          for await (const { object, body } of mapConcurrently(unread, prefetchObject, FETCH_CONCURRENCY)) {
            yield* readObject(object, body);
          }
          yield { cursor: objects.at(-1)?.key };
        }
      }
    },

    close: async () => client.destroy(),
  };
};
