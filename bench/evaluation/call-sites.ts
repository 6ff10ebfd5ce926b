import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkFiles } from '../../src/check/check-files.js';
import type { Span } from '../../src/formats/span.js';
import type { Report } from '../../src/reporting/types.js';
import { DEFAULT_SETTINGS, type Settings } from '../../src/settings/settings-schema.js';
import type { SiteTrace } from '../traffic/call-sites.js';
import { encodeOtlpSpans, joinLengthPrefixed } from '../traffic/otlp-encoder.js';
import { calculateProportion, type Proportion } from './metrics.js';

/** Returns the report of `check` on these spans. */
export async function checkSpans(spans: Span[], settings: Settings = DEFAULT_SETTINGS): Promise<Report> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'spanledger-eval-'));
  const file = join(directory.path, 'traces.pb');
  writeFileSync(file, joinLengthPrefixed([encodeOtlpSpans(spans, 'protobuf')]));
  return (await checkFiles([file], { settings })).report;
}

/** Scores a report's claims against the planted faults, by label. */
export function scoreSiteClaims(traces: readonly SiteTrace[], report: Report): Map<string, Record<string, Proportion>> {
  const causes = report.cases.flatMap(({ respondent, causes = [] }) =>
    causes.map((cause) => ({ ...cause, respondent })),
  );
  const causesByTrace = Map.groupBy(causes, (cause) => cause.traceId);
  const namesCause = ({ traceId, cause }: SiteTrace) =>
    causesByTrace
      .get(traceId)
      ?.every(({ respondent, spanId }) => respondent === cause?.principal && spanId === cause.spanId);
  const groups = [...Map.groupBy(traces, (trace) => trace.label)].sort(([a], [b]) => a.localeCompare(b));
  return new Map(
    groups.map(([label, group]) => [
      label,
      {
        'Right principal and span': calculateProportion(
          group.filter(({ cause }) => cause),
          namesCause,
        ),
        'Wrong claim': calculateProportion(group, (trace) => causesByTrace.has(trace.traceId) && !namesCause(trace)),
      },
    ]),
  );
}
