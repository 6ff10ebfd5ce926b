import { expect } from 'vitest';
import { signalPeriodApproval, startPeriodWorkflow } from '../../src/activities/temporal-context.js';
import { getPeriodAt, getPeriodEnd, HOUR_MS } from '../../src/common/time.js';
import { findPeriodClose } from '../../src/ledger/period-repository.js';
import { closePeriodNow } from '../../src/workers/requests.js';
import { STATE_ATTRIBUTE } from '../../src/workflows/names.js';
import { ledgerTest as test, waitUntil } from '../support/ledger-test.js';
import { buildChatSpan } from '../support/spans.js';

const period = '2026-11';

test('a period waits for its grace time and approval, and includes spans that arrive in the meantime', async ({
  ledger,
}) => {
  const graceEnds = Date.now() + 1500;
  const graceHours = (graceEnds - getPeriodEnd(period).getTime()) / HOUR_MS;
  await ledger.configure('periods', { graceHours, requireApproval: true });
  const closing = await startPeriodWorkflow(ledger.temporalContext, { period });
  await ledger.send([buildChatSpan({ trace: 1 })]);
  await waitUntil(async () =>
    expect((await closing.describe()).typedSearchAttributes.get(STATE_ATTRIBUTE)).toBe('awaiting-approval'),
  );
  expect(Date.now()).toBeGreaterThan(graceEnds);
  expect(await findPeriodClose(ledger.db, period)).toBeUndefined();

  await ledger.send([buildChatSpan({ trace: 2 })]);
  await waitUntil(async () => expect(await signalPeriodApproval(ledger.temporalContext, period)).toBe(true));
  await closing.result();
  const booked = ledger.db.selectFrom('entries').select('period').where('account', '=', 'billed');
  expect(await booked.execute()).toEqual([{ period }, { period }]);
});

test('a period closes once, and only after it has ended', async ({ ledger }) => {
  await expect(closePeriodNow(ledger.temporalContext, getPeriodAt(new Date()), 'test')).rejects.toThrow(
    /has not ended/,
  );
  const scheduled = await startPeriodWorkflow(ledger.temporalContext, { period });
  await Promise.all([
    scheduled.result(),
    closePeriodNow(ledger.temporalContext, period, 'one'),
    closePeriodNow(ledger.temporalContext, period, 'two'),
  ]);
  expect(await ledger.db.selectFrom('transactions').select('key').execute()).toEqual([{ key: `close:${period}` }]);
});
