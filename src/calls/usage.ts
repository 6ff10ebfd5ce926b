/** What a call is charged for. Buckets never overlap, so cost is a plain sum of count times price. */
export const BUCKETS = [
  'input',
  'cacheRead',
  'cacheWrite5m',
  'cacheWrite1h',
  'cacheWrite12h',
  'output',
  'audioInput',
  'audioCacheRead',
  'audioOutput',
  'imageInput',
  'imageOutput',
  'webSearch',
  'fileSearch',
] as const;
export type Bucket = (typeof BUCKETS)[number];
export type Usage = Record<Bucket, number>;

export const INPUT_BUCKETS = [
  'input',
  'cacheRead',
  'cacheWrite5m',
  'cacheWrite1h',
  'cacheWrite12h',
  'audioInput',
  'audioCacheRead',
  'imageInput',
] as const satisfies Bucket[];

export const createEmptyUsage = (): Usage => ({
  input: 0,
  cacheRead: 0,
  cacheWrite5m: 0,
  cacheWrite1h: 0,
  cacheWrite12h: 0,
  output: 0,
  audioInput: 0,
  audioCacheRead: 0,
  audioOutput: 0,
  imageInput: 0,
  imageOutput: 0,
  webSearch: 0,
  fileSearch: 0,
});

/** The four totals that reports show. */
export interface Tokens {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

export const getTokenTotals = (usage: Usage): Tokens => ({
  input: usage.input + usage.audioInput + usage.imageInput,
  cacheRead: usage.cacheRead + usage.audioCacheRead,
  cacheWrite: usage.cacheWrite5m + usage.cacheWrite1h + usage.cacheWrite12h,
  output: usage.output + usage.audioOutput + usage.imageOutput,
});

export function getObservedInput(usage: Usage): number {
  const { input, cacheRead, cacheWrite } = getTokenTotals(usage);
  return input + cacheRead + cacheWrite;
}

export const getOutputTokens = (usage: Usage): number => usage.output + usage.audioOutput + usage.imageOutput;

export const sumUsageTokens = (usage: Usage | undefined): number =>
  usage ? getObservedInput(usage) + getOutputTokens(usage) : 0;

/** The number of non-zero buckets. Of two reports of the same tokens, the one with more is more detailed. */
export const countUsedBuckets = (usage: Usage | undefined): number =>
  usage ? BUCKETS.filter((bucket) => usage[bucket] > 0).length : 0;
