import { addDays, type Day, getPeriodRange, getStartOfDayUs, HOUR_MS, type Period } from '../common/time.js';
import type { Batch } from '../formats/span.js';
import { tagRootSpan } from './dimensions.js';
import { recordDailyDigest, recordResearch, recordTicket, sampleAround } from './fleet.js';
import * as incidents from './incidents.js';
import { Random } from './random.js';
import { TraceRecorder } from './trace-recorder.js';

type TraceScript = (trace: TraceRecorder) => void;

/** From this day of the month, the help desk spells its currency in lower case. */
const DRIFT_DAY = 22;

/** Each fault, the first and last day of the month on which it occurs, and the number of traces per day. */
const INCIDENTS: [script: TraceScript, from: number, to: number, times: number][] = [
  [incidents.recordLocalExcess, 6, 6, 4],
  [incidents.recordInflatedPrompt, 9, 11, 4],
  [incidents.recordUnexplainedExcess, 14, 16, 8],
  [incidents.recordFanOut, 17, 17, 1],
  [incidents.recordCredentialLeak, 18, 18, 1],
  [incidents.recordForwardedArchive, 20, 20, 1],
  [incidents.recordUnregisteredTemplate, 21, 28, 1],
  [incidents.recordSelfHostedCall, 24, 28, 4],
  [incidents.recordUnpaginatedHistory, 25, 28, 9],
];

const repeatScript = (script: TraceScript, traceCount: number): TraceScript[] => Array(traceCount).fill(script);

function getDayScripts(day: Day, random: Random, withIncidents: boolean): TraceScript[] {
  const dayOfMonth = Number(day.slice(-2));
  const isWeekend = new Date(day).getUTCDay() % 6 === 0;
  const loadFactor = isWeekend ? 0.4 : 1;
  const currency = withIncidents && dayOfMonth >= DRIFT_DAY ? 'usd' : 'USD';
  return [
    ...repeatScript(recordResearch, sampleAround(random, 22 * loadFactor, 1.25)),
    ...repeatScript((trace) => recordTicket(trace, currency), sampleAround(random, 26 * loadFactor, 1.25)),
    ...repeatScript((trace) => recordDailyDigest(trace), 5),
    ...INCIDENTS.flatMap(([script, from, to, traceCount]) =>
      withIncidents && dayOfMonth >= from && dayOfMonth <= to ? repeatScript(script, traceCount) : [],
    ),
  ];
}

/**
 * Generates a month of traffic, one batch per day. The generator is seeded by `period`, so the spans are reproducible.
 */
export function* generateSampleMonth(period: Period, { withIncidents }: { withIncidents: boolean }): Generator<Batch> {
  const random = new Random(Number(period.replace('-', '')));
  const { from, until } = getPeriodRange(period);
  for (let day = from; day < until; day = addDays(day, 1)) {
    const spans = getDayScripts(day, random, withIncidents).flatMap((script) => {
      const trace = new TraceRecorder(random, getStartOfDayUs(day) + 1000 * random.integer(6 * HOUR_MS, 20 * HOUR_MS));
      script(trace);
      return trace.spans.map((span) => tagRootSpan(span, day));
    });
    yield { spans, logs: [], deadLetters: [] };
  }
}
