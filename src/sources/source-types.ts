import { DAY_MS, HOUR_MS } from '../common/time.js';

export interface SourceTraits {
  title: string;
  /** The URL schemes that address it. */
  protocols: string[];
  windowMs: number;
  /** Windows of one sync that are read at the same time. */
  concurrency: number;
  /** Ages at which the store commonly drops or hides spans without reporting it, in ascending order. */
  suspectedRetentionDays: number[];
}

const HTTP = ['http:', 'https:'];

const DEFAULTS = { protocols: HTTP, windowMs: DAY_MS, concurrency: 3, suspectedRetentionDays: [] };

export const SOURCE_TRAITS = {
  clickhouse: { ...DEFAULTS, title: 'ClickHouse' },
  signoz: { ...DEFAULTS, title: 'SigNoz' },
  s3: { ...DEFAULTS, title: 'S3', protocols: ['s3:'] },
  tempo: { ...DEFAULTS, title: 'Tempo', windowMs: 6 * HOUR_MS, concurrency: 2, suspectedRetentionDays: [14, 30] },
  jaeger: { ...DEFAULTS, title: 'Jaeger', windowMs: 6 * HOUR_MS, concurrency: 2, suspectedRetentionDays: [2, 3] },
  langfuse: { ...DEFAULTS, title: 'Langfuse', concurrency: 1, suspectedRetentionDays: [30, 90] },
  litellm: { ...DEFAULTS, title: 'LiteLLM', protocols: ['postgres:', 'postgresql:'], concurrency: 2 },
} satisfies Record<string, SourceTraits>;

export type SourceType = keyof typeof SOURCE_TRAITS;

export const SOURCE_TYPES = Object.keys(SOURCE_TRAITS) as [SourceType, ...SourceType[]];
