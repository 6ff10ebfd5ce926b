import { createCountDuplicates, getCountKey } from '../calls/count-duplicates.js';
import { getResponseKey, pairResponseReports } from '../calls/cross-trace-duplicates.js';
import type { NormalizedSpan } from '../calls/types.js';
import { decodeNormalizedSpans, type EncodedTrace, encodeSpansByTrace } from '../traces/span-codec.js';
import { ID_DIGITS, Spool } from './spool.js';

/** Pages that are never written are not committed, so a small input uses little of this array. */
const SLOT_COUNT = 2 ** 25 - 39;

/** What has been seen with a key. Keys can collide, so a flag only marks a candidate. */
const RESPONSE = 1;
const REPEATED_RESPONSE = 2;
const CLIENT_COUNTS = 4;
const GATEWAY_COUNTS = 8;

/** One way in which spans of different traces can report one call. */
interface Pairing {
  /** The flags that a key needs for its spans to be compared. */
  flags: number;
  listKeys(entry: EncodedTrace): number[];
  getKey(span: NormalizedSpan): number | undefined;
  createDuplicates(spans: NormalizedSpan[]): NormalizedSpan[];
}

const PAIRINGS: Pairing[] = [
  {
    flags: REPEATED_RESPONSE,
    listKeys: ({ responseKeys }) => responseKeys,
    getKey: getResponseKey,
    createDuplicates: (spans) => pairResponseReports(spans).duplicates,
  },
  {
    flags: CLIENT_COUNTS | GATEWAY_COUNTS,
    listKeys: ({ countEntries }) => countEntries.map(([key]) => key),
    getKey: getCountKey,
    createDuplicates: createCountDuplicates,
  },
];

/** Finds calls reported by several traces, as the `responses` and `call_counts` tables do, in constant memory. */
export class DuplicateDetector {
  readonly #flags = new Uint8Array(SLOT_COUNT);
  #allFlags = 0;

  constructor(private readonly memoryBytes: number | undefined) {}

  countResponses(entries: readonly EncodedTrace[]): void {
    for (const { responseKeys, countEntries } of entries) {
      for (const key of responseKeys) this.#setFlag(key, this.#hasFlags(key, RESPONSE) ? REPEATED_RESPONSE : RESPONSE);
      for (const [key, , isGateway] of countEntries) this.#setFlag(key, isGateway ? GATEWAY_COUNTS : CLIENT_COUNTS);
    }
  }

  /** Adds each cross-trace duplicate to the spool, under the traces that need it. */
  async addDuplicates(spool: Spool): Promise<void> {
    for (const pairing of PAIRINGS) {
      if ((this.#allFlags & pairing.flags) === pairing.flags) await this.#addPairedDuplicates(spool, pairing);
    }
  }

  #hasFlags(key: number, flags: number): boolean {
    return ((this.#flags[key % SLOT_COUNT] as number) & flags) === flags;
  }

  #setFlag(key: number, flag: number): void {
    (this.#flags[key % SLOT_COUNT] as number) |= flag;
    this.#allFlags |= flag;
  }

  async #addPairedDuplicates(spool: Spool, { flags, listKeys, getKey, createDuplicates }: Pairing): Promise<void> {
    const isCandidate = (key: number | undefined) => key !== undefined && this.#hasFlags(key, flags);
    using byKey = new Spool(this.memoryBytes, (entry) =>
      (listKeys(entry)[0] ?? 0).toString(16).padStart(ID_DIGITS, '0'),
    );
    for await (const entries of spool.readEntries()) {
      for (const { traceId, encodedSpans } of entries.filter((entry) => listKeys(entry).some(isCandidate))) {
        for (const span of decodeNormalizedSpans(traceId, encodedSpans)) {
          if (isCandidate(getKey(span))) byKey.add(encodeSpansByTrace([{ ...span, content: undefined }]));
        }
      }
    }
    for await (const groups of byKey.drainGroups()) {
      for (const group of groups) {
        if (group.every(({ traceId }) => traceId === group[0].traceId)) continue;
        const spans = group.flatMap(({ traceId, encodedSpans }) => decodeNormalizedSpans(traceId, encodedSpans));
        spool.add(encodeSpansByTrace(createDuplicates(spans)));
      }
    }
  }
}
