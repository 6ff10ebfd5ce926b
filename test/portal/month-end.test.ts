import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { PAST_PERIOD, PAST_PERIOD_US, waitUntil } from '../service/support.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildChatSpan } from '../support/spans.js';
import { browserTest, clickButton, clickLink, openPortal, selectRadio, waitForText } from './browser.js';

browserTest('the operator prices a model, ties out a bill and closes the month', async () => {
  const portal = await openPortal([
    buildChatSpan({ principal: 'writer', input: 400_000, output: 0, baseUs: PAST_PERIOD_US }),
    buildChatSpan({
      trace: 2,
      principal: 'writer',
      model: 'house-model',
      input: 1_000_000,
      output: 0,
      baseUs: PAST_PERIOD_US,
    }),
  ]);
  const page = await portal.signIn(undefined, '/month-end');
  await waitForText(page, 'Unpriced calls: 1');
  await clickLink(page, 'See which');
  await clickButton(page, 'Set a rate');
  await page.getByLabel('Uncached input').fill('2');
  await clickButton(page, 'Preview');
  await clickButton(page, 'Save');
  await clickButton(page, 'Done');
  await clickLink(page, 'Month end');
  await clickButton(page, 'Reconcile now');
  await waitForText(page, 'Unpriced calls: none');

  await clickButton(page, 'Import a bill');
  const buffer = Buffer.from(
    `date,provider,model,amount\n${PAST_PERIOD}-03,openai,gpt-4o,1.50\n${PAST_PERIOD}-03,openai,house-model,2\n`,
  );
  await page.getByLabel('Cost or usage reports').setInputFiles({ name: 'bill.csv', mimeType: 'text/csv', buffer });
  await clickButton(page, 'Import');
  await clickButton(page, 'Done');
  await waitForText(page, 'a gap of $0.50 to openai');
  await clickButton(page, 'Book the gap');
  await selectRadio(page, 'Everyone, by spend');
  await waitForText(page.getByRole('table', { name: 'What would be booked' }), 'writer');
  await clickButton(page, 'Book it');
  await waitForText(page, 'Ready to close');
  await waitForText(page.getByRole('table', { name: 'What was booked' }), 'writer');
  await waitForText(page.getByRole('table', { name: 'Imported bills' }), 'bill.csv');
  await clickButton(page, 'Book the gap');
  expect(await page.getByRole('radio', { name: 'Everyone, by spend' }).isChecked()).toBe(true);
  await clickButton(page, 'Cancel');

  await clickButton(page, 'Close now');
  await clickButton(page, 'Close and issue statements');
  await waitForText(page, '7 of 7 steps done');
  expect(await portal.api(`/statements/${PAST_PERIOD}/writer`)).toMatchObject({ status: 'issued', totalUsd: '3.5' });
  await portal.getVerifiedReport();
});

browserTest('statements that need approval are issued after the operator approves', async () => {
  const portal = await openPortal([buildChatSpan({ principal: 'writer', baseUs: PAST_PERIOD_US })]);
  await portal.configure('periods', { requireApproval: true });
  await waitUntil(() => portal.api('/periods/backfill', { first: PAST_PERIOD }));
  const periodQuery = `SpanledgerKind = "period" and SpanledgerPeriod = "${PAST_PERIOD}"`;
  await waitUntil(async () => expect((await portal.client.workflow.count(periodQuery)).count).toBe(1));

  const page = await portal.signIn(undefined, '/month-end');
  await waitForText(page, 'Statements: waiting for approval');
  await clickButton(page, 'Approve');
  await waitForText(page.getByRole('dialog'), 'no bill from openai');
  await clickButton(page.getByRole('dialog'), 'Approve');
  await waitForText(page, 'Statements: issued');
  expect(await portal.api(`/statements/${PAST_PERIOD}/writer`)).toMatchObject({ status: 'issued', totalUsd: '0.0035' });
});

browserTest('a principal accepts a statement, downloads it, and contests one of its calls', async () => {
  const subCentCall = buildChatSpan({
    trace: 2,
    principal: 'planner',
    model: 'gpt-4o-mini',
    input: 2,
    output: 0,
    baseUs: PAST_PERIOD_US,
  });
  const portal = await openPortal([...createInflatedTrace({ baseUs: PAST_PERIOD_US }), subCentCall]);

  const retriever = await portal.signIn('retriever', '/standing-answers');
  await retriever.getByLabel('Accept witnessed claims').check();
  await retriever.getByLabel('Limit for each month').fill('$1,200');
  await clickButton(retriever, 'Save');
  await waitForText(retriever, 'Accepts claims up to $1,200.00');
  expect(await portal.api('/principals/retriever')).toMatchObject({ acceptsClaimsUpToUsd: '1200' });

  await portal.api(`/periods/${PAST_PERIOD}/close`, {});
  const page = await portal.signIn('planner', '/statements');
  await clickLink(page.getByRole('row', { name: 'Issued' }), /\d{4}/);
  await waitForText(page.getByRole('table', { name: 'Lines' }), '$0.0000003');
  await clickButton(page, 'Accept statement');
  await clickButton(page, 'Accept $0.01');
  await waitForText(page, /^Accepted/);
  expect((await portal.api(`/statements/${PAST_PERIOD}?principal=planner`)).items[0].acceptedBy).toContain('planner');

  const [download] = await Promise.all([page.waitForEvent('download'), clickLink(page, /^CSV/)]);
  expect(await text(await download.createReadStream())).toContain('0.0000003');

  await clickLink(page.getByRole('row', { name: /\$0\.0070/ }), 'Own payload');
  await clickLink(page.getByRole('table', { name: 'Calls' }), /UTC/);
  await waitForText(page, '800 at $2.50 a million');
  await clickButton(page, 'Contest this call');
  await page.getByLabel('Reason').fill('A load test of the platform team.');
  await waitForText(page, '$0.007 for 1 call');
  await clickButton(page, 'Open a contest');
  await waitForText(page, /planner contests \$0\.007 billed for 1 call/);

  const operator = await portal.signIn(undefined, new URL(page.url()).pathname);
  await selectRadio(operator, 'Accept');
  await clickButton(operator, 'Accept and pay $0.007');
  await waitForText(operator, 'Settled: accepted');
  expect((await portal.getVerifiedReport()).billedUsd).toMatchObject({ planner: '0.0000003', '@operator': '0.007' });
});

browserTest('the operator sets a budget, and creates a key that can sign in', async () => {
  const portal = await openPortal([
    buildChatSpan({ principal: 'writer', input: 400_000, output: 0, baseUs: PAST_PERIOD_US }),
  ]);
  const page = await portal.signIn(undefined, '/principals');
  await clickButton(page, 'Edit writer');
  await page.getByLabel('Monthly budget').fill('0.80');
  await clickButton(page, 'Save');
  await waitForText(page.getByRole('table'), '$0.80');

  await clickLink(page, 'Keys');
  await clickButton(page, 'Make a key');
  await page.getByLabel('For which principal').fill('writer');
  await clickButton(page, 'Make the key');
  const writer = await portal.openAnonymousPage();
  await writer.goto(`/sign-in#key=${await page.locator('.secret').innerText()}`);
  await waitForText(writer, '$1.00 of $0.80 (125%)');
  await waitForText(writer, '$0.20 over');
});

browserTest('the operator adds a pool, an exchange rate and a department', async () => {
  const portal = await openPortal([buildChatSpan({ principal: 'writer', baseUs: PAST_PERIOD_US })]);
  const page = await portal.signIn(undefined, '/pools');
  async function submitDialog(action: string, fields: Record<string, string>, submitLabel: string) {
    await clickButton(page, action);
    for (const [label, value] of Object.entries(fields))
      await page.getByRole('dialog').getByLabel(label, { exact: true }).fill(value);
    await clickButton(page, submitLabel);
  }
  await submitDialog('Add a pool', { Name: 'seats', Service: 'writer-agent', 'Dollars a month': '300' }, 'Save');
  await clickButton(page, 'Done');
  await portal.api('/reconcile', {});
  await page.reload();
  await waitForText(page.getByRole('table', { name: 'Shares of seats' }), 'writer');

  await clickLink(page, 'Exchange rates');
  await submitDialog('Set a rate', { Month: PAST_PERIOD, Currency: 'eur', 'Dollars for one unit': '1.25' }, 'Save');
  await waitForText(page.getByRole('table'), 'EUR');

  await clickLink(page, 'Departments');
  await submitDialog('Assign a principal', { Department: 'Product', From: `${PAST_PERIOD}-01` }, 'Assign');
  await waitForText(page.getByRole('table'), 'Product');

  await page.goto(`/?period=${PAST_PERIOD}&principal=writer`);
  await waitForText(page, 'On the statement: $300.00');
  await portal.getVerifiedReport();
});
