import type { Trace } from '../calls/types.js';
import type { PartDigest } from '../content/types.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { createFinding, createFindingEvent, type EchoLink, getSpanAt, sortDistinct } from './finding.js';
import { isInputSlot, listPartOccurrences, type PartOccurrence } from './lineage.js';
import type { Finding } from './types.js';

interface Leak {
  rule: string;
  occurrences: PartOccurrence[];
}

const toWitnessedLinks = (spans: number[]) => new Map<number, EchoLink>(spans.map((span) => [span, 'witnessed']));

const hasCredentials = (part: PartDigest) => part.scan?.credentials !== undefined;

/**
 * Each credential value is one event, regardless of how many spans repeat it or in which encoding. Its first carrier is
 * the cause.
 */
export function detectCredentialLeak(trace: Trace): Finding | undefined {
  const leaks = new Map<string, Leak>();
  /**
   * The leak that an unlabelled fingerprint belongs to. If two values share a prefix fingerprint, the most recent one
   * wins.
   */
  const leakByFingerprint = new Map<string, Leak>();
  for (const { part } of listPartOccurrences(trace, hasCredentials)) {
    for (const [value, rule, fingerprint] of part.scan?.credentials ?? []) {
      const leak = leaks.getOrInsert(value, { rule, occurrences: [] });
      if (fingerprint && !leakByFingerprint.has(fingerprint)) leakByFingerprint.set(fingerprint, leak);
    }
  }
  if (leaks.size === 0) return undefined;

  for (const occurrence of listPartOccurrences(trace, (part) => part.scan !== undefined)) {
    const { credentials = [], random = [], atoms: fingerprints = [] } = occurrence.part.scan ?? {};
    for (const [value, , fingerprint] of credentials) {
      const leak = leaks.get(value) as Leak;
      leak.occurrences.push(occurrence);
      if (fingerprint) leakByFingerprint.set(fingerprint, leak);
    }
    for (const fingerprint of random.concat(fingerprints))
      leakByFingerprint.get(fingerprint)?.occurrences.push(occurrence);
  }

  const events = [...leaks.values()]
    .map(({ rule, occurrences }) => {
      const origin = (occurrences[0] as PartOccurrence).span;
      const carriers = occurrences.filter(({ slot }) => !isInputSlot(slot)).map(({ span }) => span);
      const event = createFindingEvent(trace, origin, toWitnessedLinks(carriers), rule);
      const exposed = occurrences.find(({ slot }) => slot === 'output' || slot === 'arguments');
      if (exposed) event.exposedSpanId = getSpanAt(trace, exposed.span).spanId;
      return { origin, event };
    })
    .sort((a, b) => a.origin - b.origin)
    .map(({ event }) => event);
  return { ...createFinding(trace, 'credential_leak', events), values: sortDistinct(leaks.keys()) };
}

/** Each passage of a system prompt is one event, caused by the first call to finish outputting it. */
export function detectPromptLeak(trace: Trace, settings: GateSettings): Finding | undefined {
  const echoes = trace.spans.flatMap(({ content, endUs }, span) => {
    const echo = content?.scan?.promptEcho;
    return echo && echo.words >= settings.promptEchoWords ? [{ ...echo, span, endUs }] : [];
  });
  if (echoes.length === 0) return undefined;
  // A wrapper span starts before the call that it repeats and ends no earlier, so ties go to the higher index.
  echoes.sort((a, b) => a.endUs - b.endUs || b.span - a.span);
  const passages = Map.groupBy(echoes, ({ passage }) => passage);
  const events = [...passages.values()]
    .sort(([a], [b]) => a.span - b.span)
    .map((copies) => {
      const [{ span, words }] = copies;
      const event = createFindingEvent(
        trace,
        span,
        toWitnessedLinks(copies.map((copy) => copy.span)),
        `${words} words of the system prompt`,
      );
      return { ...event, exposedSpanId: event.causalSpanId };
    });
  return { ...createFinding(trace, 'prompt_leak', events), values: sortDistinct(passages.keys()) };
}
