/** The display name of each unit that can have a price. */
export const UNIT_NAMES = {
  input: 'uncached input',
  cacheRead: 'cache reads',
  cacheWrite5m: '5-minute cache writes',
  cacheWrite1h: '1-hour cache writes',
  cacheWrite12h: '12-hour cache writes',
  output: 'output',
  audioInput: 'audio input',
  audioCacheRead: 'audio cache reads',
  audioOutput: 'audio output',
  imageInput: 'image input',
  imageOutput: 'image output',
  webSearch: 'web searches',
  fileSearch: 'file searches',
  request: 'requests',
};

/** The quantity of `unit` that a quoted price covers: a million tokens, or a thousand searches or requests. */
export const getQuoteQuantity = (unit: keyof typeof UNIT_NAMES): bigint =>
  unit === 'webSearch' || unit === 'fileSearch' || unit === 'request' ? 1000n : 1_000_000n;
