import { expect, test } from 'vitest';
import { Totals } from '../../src/ledger/totals.js';
import { buildHealthIssues } from '../../src/reporting/health.js';
import { assembleTestTrace, buildSpan } from '../support/spans.js';

test('reports a wrapper that is alone in its trace, although it is not a call', () => {
  const totals = new Totals();
  totals.addSpans(
    assembleTestTrace([buildSpan({ attributes: { 'ai.operationId': 'ai.streamText', 'ai.usage.inputTokens': 9 } })]),
    1,
  );
  expect(buildHealthIssues(totals.getCounters())).toMatchObject([
    { code: 'stray-wrapper', service: 'acme-agent', count: 1 },
  ]);
});
