import { expect, test } from 'vitest';
import { encodeOtlpSpans, joinLengthPrefixed } from '../../bench/traffic/otlp-encoder.js';
import { checkFiles } from '../../src/check/check-files.js';
import { addPeriods, getPeriodAt } from '../../src/common/time.js';
import { generateSampleMonth } from '../../src/demo/sample.js';
import { writeTemporaryFile } from '../cli/support.js';

const lastMonth = addPeriods(getPeriodAt(new Date()), -1);

test.each([lastMonth, '2027-02', '2027-10', '2028-02'])(
  'the sample for %s contains every case and finding of the scenario',
  async (period) => {
    const days = [...generateSampleMonth(period, { withIncidents: true })].map(({ spans }) =>
      encodeOtlpSpans(spans, 'protobuf'),
    );
    const { report } = await checkFiles([writeTemporaryFile('sample.pb', joinLengthPrefixed(days))]);
    expect(
      report.cases.map(({ kind, emitter, respondent, evidence }) => [kind, emitter, respondent, evidence]).sort(),
    ).toEqual([
      ['claim', 'analytics', 'support', 'inferred'],
      ['claim', 'support', 'payments', 'witnessed'],
      ['claim', 'writer', 'retriever', 'inferred'],
      ['quarantine', 'analytics', 'analytics', undefined],
      ['review', 'writer', 'planner', 'witnessed'],
    ]);
    expect(report.findings.map(({ kind }) => kind).sort()).toEqual(['credential_leak', 'tool_drift']);
    expect(report.unpricedCalls).toBe(20);
  },
);
