import { assembleTrace } from '../../src/calls/assemble-trace.js';
import { createDigester } from '../../src/calls/content-digester.js';
import { normalizeSpan } from '../../src/calls/normalize.js';
import type { Trace } from '../../src/calls/types.js';
import type { Day } from '../../src/common/time.js';
import type { Span } from '../../src/formats/span.js';
import { advanceDrift, type DriftState } from '../../src/gate/drift.js';
import { evaluateGateWindow } from '../../src/gate/gate-window.js';
import { mergeStandingFindings } from '../../src/gate/standing-findings.js';
import { type GateSummary, mergeGateSummaries } from '../../src/gate/summary.js';
import type { Finding } from '../../src/gate/types.js';
import { DEFAULT_SETTINGS, type PrincipalSettings } from '../../src/settings/settings-schema.js';
import { type Conversation, generateConversations, type TrafficOptions } from '../traffic/conversations.js';

/** A normalized trace and its ground truth. */
export type LabelledTrace = Omit<Conversation, 'spans'> & { trace: Trace };

const PRINCIPALS: PrincipalSettings = { services: {}, evaluations: [] };
const digester = createDigester(new Uint8Array(32));

export async function digestTrace(spans: Span[]): Promise<Trace> {
  const digests = await digester.digest(spans);
  return assembleTrace(
    spans.map((span, i) => ({ ...normalizeSpan(span, undefined, PRINCIPALS), content: digests[i] })),
  );
}

export async function generateLabelledTraces(options: TrafficOptions): Promise<LabelledTrace[]> {
  const labelledTraces: LabelledTrace[] = [];
  for (const { spans, ...groundTruth } of generateConversations(options))
    labelledTraces.push({ ...groundTruth, trace: await digestTrace(spans) });
  return labelledTraces;
}

const cloneViaJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

/**
 * Runs the gate on windows of `tracesPerWindow` traces. State is passed between windows through JSON, as in the
 * database.
 */
export function runGate(traces: Trace[], tracesPerWindow = traces.length, settings = DEFAULT_SETTINGS.gate): Finding[] {
  const summaries = new Map<Day, GateSummary>();
  const states = new Map<string, DriftState>();
  const findings = new Map<string, Finding>();
  for (let from = 0; from < traces.length; from += tracesPerWindow) {
    const window = evaluateGateWindow({
      traces: traces.slice(from, from + tracesPerWindow),
      learned: new Set(),
      summaries,
      settings,
    });
    for (const [day, addition] of window.additions) {
      const previous = summaries.get(day);
      summaries.set(day, cloneViaJson(previous ? mergeGateSummaries(previous, addition) : addition));
    }
    const drift = advanceDrift(states, cloneViaJson(window.observations), settings);
    for (const [tool, state] of drift.states) states.set(tool, cloneViaJson(state));
    for (const finding of mergeStandingFindings([...findings.values()], window.findings.concat(drift.findings))) {
      findings.set(finding.id, cloneViaJson(finding));
    }
  }
  return [...findings.values()];
}
