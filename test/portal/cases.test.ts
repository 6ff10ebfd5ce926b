import { expect } from 'vitest';
import { PAST_PERIOD_US } from '../service/support.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan } from '../support/spans.js';
import { browserTest, clickButton, clickLink, openPortal, selectRadio, waitForText } from './browser.js';

const createClaimSpans = (trace = 1) => createInflatedTrace({ trace, baseUs: PAST_PERIOD_US });

browserTest('a principal signs in, reads a claim and accepts it by keyboard', async () => {
  const portal = await openPortal(createClaimSpans());
  const page = await portal.openAnonymousPage();
  await page.goto('/');
  await page.getByLabel('Key').fill(await portal.createKey('principal', 'retriever'));
  await page.keyboard.press('Enter');
  await waitForText(page, '1 case waits for your answer');
  await clickLink(page, 'Open the case');

  await waitForText(page, /writer claims \$0\.0975 from retriever for 39,000 tokens/);
  await waitForText(page, 'The claim');
  const calculationCells = await page.getByRole('region', { name: 'The arithmetic' }).locator('td').allInnerTexts();
  expect(calculationCells).toEqual(['41,000', '− 2,000', '39,000', '$0.1075', '− $0.0100', '$0.0975']);
  await waitForText(page.getByRole('treeitem', { name: /invoke_agent retriever/ }), 'Caused the excess');
  await page
    .getByRole('treeitem')
    .getByRole('img', { name: /Excess from retriever 39,000/ })
    .waitFor();

  await page.getByRole('radio', { name: 'Accept', exact: true }).focus();
  for (const key of ['Space', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await waitForText(page, 'Settled: accepted');

  const report = await portal.getVerifiedReport();
  expect(report.billedUsd).toEqual({ planner: '0.007', retriever: '0.0975', writer: '0.01' });
  expect(report.usd.held).toBe('0');
});

browserTest('a dispute escalates to the operator, whose ruling divides the held amount', async () => {
  const portal = await openPortal(createClaimSpans());
  const retriever = await portal.signIn('retriever', '/cases/C1');
  await selectRadio(retriever, 'Dispute');
  await retriever.getByLabel('Reason').fill('The planner asked for everything.');
  await clickButton(retriever, 'Dispute');
  await waitForText(retriever, 'With the operator');
  expect((await portal.getVerifiedReport()).usd.held).toBe('0.1075');

  const operator = await portal.signIn(undefined, '/rulings');
  await clickLink(operator, 'Claim C1');
  await waitForText(operator, 'The planner asked for everything.');
  await selectRadio(operator, 'Divide it');
  await operator.getByLabel('Pays, in dollars').fill('0,05');
  await operator.getByLabel('Reason').fill('Both had a hand in it.');
  await clickButton(operator, 'Rule and settle');
  await waitForText(operator, '"0,05" is not an amount');
  await operator.getByLabel('Pays, in dollars').fill('$0.05');
  await clickButton(operator, 'Add a payer');
  await operator.getByLabel('Payer 2').selectOption('planner');
  await operator.getByLabel('Pays, in dollars').last().fill('.04');
  await waitForText(operator, 'writer pays the other $0.0175');
  await clickButton(operator, 'Rule and settle');
  await waitForText(operator, 'Settled: ruled');

  expect((await portal.getVerifiedReport()).billedUsd).toEqual({
    planner: '0.047',
    retriever: '0.05',
    writer: '0.0175',
  });
});

browserTest('the operator upholds, rejects or absorbs a claim with one option', async () => {
  const portal = await openPortal();
  const page = await portal.signIn();
  const rulings = [
    ['Uphold it', { retriever: '0.0975', writer: '0.01' }],
    ['Reject it', { writer: '0.1075' }],
    ['Absorb it', { '@operator': '0.1075' }],
  ] as const;
  for (const [index, [ruling, payers]] of rulings.entries()) {
    const path = `/cases/C${index + 1}`;
    await portal.importAndReconcile(createClaimSpans(index + 1));
    await portal.api(`${path}/decisions`, { action: 'dispute', revision: 1, reason: 'Not ours.' });
    await page.goto(path);
    await selectRadio(page, ruling);
    await page.getByLabel('Reason').fill('As the trace shows.');
    await clickButton(page, 'Rule and settle');
    await waitForText(page, 'Settled: ruled');
    const settledCase = await portal.api(path);
    expect(Object.fromEntries(settledCase.payers.map(({ principal, usd }) => [principal, usd]))).toEqual(payers);
  }
});

browserTest("a partial offer waits for the emitter's decision", async () => {
  const portal = await openPortal(createClaimSpans());
  const retriever = await portal.signIn('retriever', '/cases/C1');
  await selectRadio(retriever, 'Accept part');
  await retriever.getByLabel('Your offer').fill('0.06');
  await clickButton(retriever, 'Send the offer');
  await waitForText(retriever, 'Offer made');

  const writer = await portal.signIn('writer', '/cases/C1');
  await selectRadio(writer, 'Accept the offer');
  await clickButton(writer, 'Accept $0.0600');
  await waitForText(writer, 'Settled: accepted');
  expect((await portal.getVerifiedReport()).billedUsd).toMatchObject({ retriever: '0.06', writer: '0.0475' });
});

browserTest('a decision covers only the calls in the displayed revision', async () => {
  const portal = await openPortal(createClaimSpans());
  const page = await portal.signIn('retriever', '/cases/C1');
  await selectRadio(page, 'Accept');
  await portal.importAndReconcile(createClaimSpans(2));
  await clickButton(page, 'Accept and pay $0.0975');
  await waitForText(page, 'Settled: accepted');

  const report = await portal.getVerifiedReport();
  expect(report.billedUsd.retriever).toBe('0.0975');
  expect(report.usd.held).toBe('0.1075');
});

browserTest('a decision on a repriced call is rejected as stale, and the form keeps its note', async () => {
  const portal = await openPortal(createClaimSpans());
  const page = await portal.signIn('retriever', '/cases/C1');
  await selectRadio(page, 'Accept');
  await page.getByLabel('Note').fill('Our loop.');

  const operator = await portal.signIn(undefined, '/rates');
  await clickButton(operator, 'Add a price');
  await operator.getByLabel('What to add').selectOption('discount');
  await operator.getByLabel('Provider').fill('openai');
  await operator.getByLabel('Percent off').fill('20');
  await clickButton(operator, 'Preview');
  await clickButton(operator, 'Save');
  await waitForText(operator, 'prices 1 stored trace again');
  await portal.api('/reconcile', {});

  await clickButton(page, 'Accept and pay $0.0975');
  await waitForText(page, 'It was $0.0975 for 1 call, and is now $0.078 for 1 call.');
  expect(await page.getByRole('button', { name: 'Accept and pay' }).isDisabled()).toBe(true);
  expect((await portal.getVerifiedReport()).usd.held).toBe('0.086');

  await clickButton(page, 'Answer it as it is now');
  await clickButton(page, 'Accept and pay $0.078');
  await waitForText(page.getByRole('region', { name: 'History' }), 'Our loop.');
  expect((await portal.getVerifiedReport()).billedUsd.retriever).toBe('0.078');
});

browserTest(
  'a comment retried after a lost response is stored once, and a second decision shows an error',
  async () => {
    const portal = await openPortal(createClaimSpans());
    const writer = await portal.signIn('writer', '/cases/C1');
    const retriever = await portal.signIn('retriever', '/cases/C1');
    await selectRadio(retriever, 'Accept');

    await writer.route('**/decisions', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await writer.getByLabel('Comment').fill('We asked for it.');
    await clickButton(writer, 'Add comment');
    await waitForText(writer, 'Spanledger cannot be reached');
    await clickButton(writer, 'Add comment');
    await writer.getByText('Spanledger cannot be reached').waitFor({ state: 'detached' });
    await selectRadio(writer, 'Withdraw');
    await clickButton(writer, 'Withdraw and pay $0.1075');
    await waitForText(writer, 'Settled: withdrawn');

    await clickButton(retriever, 'Accept and pay $0.0975');
    await waitForText(retriever, 'Your answer was not recorded. Case C1 is already decided');
    const { history } = await portal.api('/cases/C1');
    expect(history.map(({ step }) => step)).toEqual(['opened', 'commented', 'withdrawn', 'settled']);
    expect((await portal.getVerifiedReport()).billedUsd).toEqual({ planner: '0.007', writer: '0.1075' });
  },
);

browserTest('a quarantine is released by registering its template', async () => {
  const attributes = { 'spanledger.template.hash': 'summary-v2' };
  const portal = await openPortal([
    buildAgentSpan({ id: 1, principal: 'planner', to: 9000, baseUs: PAST_PERIOD_US }),
    buildChatSpan({ id: 2, parent: 1, principal: 'writer', attributes, baseUs: PAST_PERIOD_US }),
  ]);
  const page = await portal.signIn('writer', '/cases/C1');
  await clickButton(page, 'Register a template');
  await page.getByLabel('Template', { exact: true }).fill('summary-v2');
  await page.getByLabel('The most input').fill('1200');
  await clickButton(page, 'Register');
  await waitForText(page, 'Registered.');
  await portal.api('/reconcile', {});
  await page.reload();
  await waitForText(page, 'Settled: released');
  expect((await portal.getVerifiedReport()).billedUsd).toEqual({ writer: '0.0035' });
});
