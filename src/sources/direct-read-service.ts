import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../common/errors.js';
import type { DigestedBatch } from '../ingest/digest.js';
import { findRetentionLimit } from './completeness.js';
import type { Connector, DigestedPage } from './connector.js';
import { type DigestOptions, digestWindow, listWindows, openConnector, probeConnector } from './connector-service.js';
import { TransientSourceError } from './errors.js';
import type { SourceConfig } from './source-config.js';
import type { TimeRange } from './time-ranges.js';

/** The delays between attempts that make no progress. They outlast an outage of a minute. */
const RETRY_DELAYS_MS = [1000, 2000, 4000, 8000, 15_000, 30_000, 30_000];

async function waitForRetry(error: unknown, failureCount: number): Promise<void> {
  const delayMs = RETRY_DELAYS_MS[failureCount];
  if (!(error instanceof TransientSourceError) || delayMs === undefined) throw error;
  await sleep(error.retryAfterMs ?? delayMs);
}

async function* readWithRetries(
  connector: Connector,
  window: TimeRange,
  options: DigestOptions & { range: TimeRange },
): AsyncIterable<DigestedPage> {
  let cursor: string | undefined;
  for (let failureCount = 0; ; failureCount++) {
    try {
      const request = {
        window,
        cursor,
        minUploadMs: options.range.fromMs,
        filterUnreadObjects: async <T>(all: T) => all,
      };
      for await (const page of digestWindow(connector, request, options)) {
        if (page.cursor !== undefined && page.cursor !== cursor) failureCount = 0;
        cursor = page.cursor ?? cursor;
        yield page;
      }
      return;
    } catch (error) {
      await waitForRetry(error, failureCount);
    }
  }
}

async function probeWithRetries(connector: Connector): ReturnType<Connector['probe']> {
  for (let failureCount = 0; ; failureCount++) {
    try {
      return await probeConnector(connector);
    } catch (error) {
      await waitForRetry(error, failureCount);
    }
  }
}

/** Reads a range without Temporal or a ledger. Throws if any part of it may be missing. */
export async function* digestSource(
  config: SourceConfig,
  range: TimeRange,
  settings: DigestOptions['settings'],
  hashKey: Buffer,
  onProgress?: (doneWindowCount: number, windowCount: number) => void,
): AsyncIterable<DigestedBatch> {
  const nowMs = Date.now();
  const options = { range, settings, hashKey: hashKey.toString('hex'), principal: config.principal };
  try {
    await using connector = await openConnector(config);
    const { retentionMs: reportedMs } = await probeWithRetries(connector);
    const windows = listWindows(connector, config.type, { ...range, toMs: Math.min(range.toMs, nowMs) }, nowMs);
    let observedMs = 0;
    for (const [index, window] of windows.entries()) {
      for await (const page of readWithRetries(connector, window, options)) {
        if (page.problem) throw new UserError('conflict', page.problem);
        if (!page.batch) continue;
        for (const { startUs } of page.batch.encodedTraces) observedMs = Math.max(observedMs, nowMs - startUs / 1000);
        yield page.batch;
      }
      onProgress?.(index + 1, windows.length);
    }
    const limit = findRetentionLimit(config, { reportedMs, observedMs }, range, nowMs);
    if (limit) throw new UserError('conflict', limit.problem);
  } catch (error) {
    throw error instanceof UserError ? new UserError(error.code, `Cannot read the source: ${error.message}.`) : error;
  }
}
