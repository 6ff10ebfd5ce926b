import { expect } from 'vitest';
import { PAST_PERIOD, PAST_PERIOD_US } from '../service/support.js';
import { createInflatedTrace } from '../support/ledger.js';
import { buildAgentSpan, buildChatSpan, toTraceId } from '../support/spans.js';
import { browserTest, clickButton, clickLink, openPortal, waitForPageLoad, waitForText } from './browser.js';

browserTest('a session does not expose its key, and ends on sign-out or key revocation', async () => {
  const portal = await openPortal();
  const { id, token } = await portal.api('/keys', { role: 'principal', principal: 'writer' });
  const page = await portal.openAnonymousPage();
  await page.goto('/cases#key=wrong');
  await waitForText(page, 'This key is unknown');
  const signIn = async () => {
    await page.getByLabel('Key').fill(token);
    await clickButton(page, 'Sign in');
  };
  await signIn();
  await waitForText(page, 'No case is open');
  expect(page.url()).toBe(`${portal.server.web}/cases`);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Strict' }]);
  expect(JSON.stringify(await page.context().storageState())).not.toContain(token);

  await clickButton(page, 'Sign out');
  await signIn();
  await waitForText(page, /No calls in/);

  await clickLink(page, 'Keys');
  await clickButton(page, `Revoke key ${id}`);
  await clickButton(page, 'Revoke');
  await page.getByRole('heading', { name: 'Sign in' }).waitFor();
  await waitForText(page, 'Your session has ended');
});

browserTest('one principal cannot open the pages of another', async () => {
  const outsider = buildChatSpan({ trace: 2, principal: 'outsider', baseUs: PAST_PERIOD_US });
  const portal = await openPortal([...createInflatedTrace({ baseUs: PAST_PERIOD_US }), outsider]);
  const page = await portal.signIn('outsider');
  const forbiddenPaths = [
    '/cases/C1',
    `/traces/${toTraceId(1)}`,
    ...['/', '/cases', '/findings', '/flows', '/health', '/keys', '/standing-answers'].map(
      (path) => `${path}?principal=writer`,
    ),
    `/statements/${PAST_PERIOD}?principal=planner`,
    `/statements/${PAST_PERIOD}/calls?principal=planner`,
  ];
  for (const path of forbiddenPaths) {
    await page.goto(path);
    await waitForText(page, 'There is nothing here for you');
    expect(await page.locator('main').innerText(), path).not.toMatch(/\$|retriever/);
  }
  for (const path of ['/rulings', '/month-end', '/principals', '/rates']) {
    await page.goto(path);
    await waitForText(page, 'This page needs an operator key');
  }

  const retriever = await portal.signIn('retriever', `/traces/${toTraceId(1)}`);
  await waitForText(retriever, 'Call to gpt-4o');
  expect(await retriever.getByRole('treeitem').count()).toBe(2);
  expect(await retriever.locator('main').innerText()).not.toContain('planner');
});

browserTest('markup in names and comments is rendered as text', async () => {
  const createMarkup = (id: string) => `<img id=${id} src=x onerror=alert(1)>`;
  const [name, service, principal, model] = ['span', 'service', 'team', 'model'].map(createMarkup) as [
    string,
    string,
    string,
    string,
  ];
  const markupFields = { name, resource: { 'service.name': service }, baseUs: PAST_PERIOD_US };
  const portal = await openPortal([
    buildAgentSpan({ ...markupFields, id: 1, principal, to: 9000 }),
    buildChatSpan({ ...markupFields, id: 2, parent: 1, principal: '__proto__', input: 41_000, declared: 2000 }),
    buildChatSpan({ ...markupFields, id: 3, parent: 1, principal, model }),
  ]);
  await portal.api('/cases/C1/decisions', { action: 'comment', reason: createMarkup('comment') });
  const page = await portal.signIn();
  const views = [
    ['/', service, principal, model, '__proto__'],
    ['/cases/C1', name, service, principal, createMarkup('comment')],
    [`/traces/${toTraceId(1)}?span=0000000000000003`, name, service, principal, model],
    ['/flows', principal],
    ['/health', service, model],
    ['/principals', principal],
  ];
  for (const [path, ...texts] of views) {
    await page.goto(path as string);
    await waitForPageLoad(page);
    for (const text of texts) await waitForText(page.locator('main').getByText(text).filter({ visible: true }), text);
    expect(await page.locator('main img').count(), path).toBe(0);
  }
});
