// One server, identity provider and SMTP server for every step, because each is slow to start.
import { text as readText } from 'node:stream/consumers';
import { sql } from 'kysely';
import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { PAST_PERIOD, PAST_PERIOD_US, waitUntil } from '../service/support.js';
import { startIdentityProvider } from '../support/identity-provider.js';
import { createInflatedTrace } from '../support/ledger.js';
import { startSmtpServer } from '../support/smtp.js';
import { browserTest, clickButton, clickLink, openPortal, selectRadio, waitForText } from './browser.js';

const PROVIDER_LINK = 'Sign in with your organization';

async function signInAs(page: Page, user: string, url = '/') {
  await page.goto(url);
  await clickLink(page, PROVIDER_LINK);
  await page.getByLabel('User').fill(user);
  await clickButton(page, 'Log in');
  return page;
}

async function openFixture() {
  const groups = { lead: ['planning', 'retrieval'], cfo: ['finance'], admin: ['platform'], stranger: ['other'] };
  const [provider, smtp] = await Promise.all([startIdentityProvider(groups), startSmtpServer()]);
  const portal = await openPortal([], { ...provider.env, ...smtp.env });
  provider.registerClient(portal.server.web);
  await portal.api('/group-roles', { group: 'planning', role: 'principal', principal: 'planner' });
  await portal.api('/group-roles', { group: 'retrieval', role: 'principal', principal: 'retriever' });
  await portal.api('/group-roles', { group: 'finance', role: 'viewer' });
  await portal.api('/group-roles', { group: 'platform', role: 'operator' });
  const openAs = async (user: string, url?: string) => signInAs(await portal.openAnonymousPage(), user, url);
  return { portal, provider, smtp, groups, openAs };
}
type Fixture = Awaited<ReturnType<typeof openFixture>>;

async function checkRejectedSignIns({ portal, provider, openAs }: Fixture) {
  const page = await openAs('stranger');
  await waitForText(page, 'None of your groups has a role');
  const getRedirect = async (url: string) => (await page.request.get(url, { maxRedirects: 0 })).headers().location;
  const callbackUrl = new URL(await getRedirect(await getRedirect('/api/v1/session/oidc')));
  expect(callbackUrl.searchParams.get('iss')).toBe(provider.issuer);
  callbackUrl.searchParams.set('state', 'wrong');
  await page.goto(callbackUrl.href);
  await waitForText(page, 'This sign-in was not started in this browser');
  expect(await portal.db.selectFrom('sessions').selectAll().execute()).toEqual([]);
}

/** Returns the link in the e-mail that announces a claim. */
async function receiveClaimNotice({ portal, smtp, openAs }: Fixture): Promise<string> {
  const page = await openAs('lead');
  await waitForText(page, portal.server.otlpHttp);
  await page.getByLabel('Act as').selectOption({ label: 'retriever' });
  await waitForText(page, 'What retriever spent');
  await clickLink(page, 'Notifications');
  await clickButton(page, 'Add a destination');
  await page.getByLabel('E-mail address').fill('retrieval@example.com');
  for (const name of ['Add', 'Done', 'Test', 'Send']) await clickButton(page, name);
  await waitForText(page, 'The test was delivered');
  await portal.importAndReconcile(createInflatedTrace({ baseUs: PAST_PERIOD_US }));
  await waitUntil(() => expect(smtp.received).toHaveLength(2));
  expect(smtp.received[1]).toMatchObject({
    to: ['retrieval@example.com'],
    text: expect.stringMatching(/\$0\.0975 is claimed\. Its deadline/),
  });
  return /http\S+/.exec(smtp.received[1].text)?.[0] as string;
}

async function checkSessionEnds({ portal, groups }: Fixture, page: Page) {
  await selectRadio(page, 'Dispute');
  await page.getByLabel('Reason').fill('We sent 2,000 tokens');
  await sql`update sessions set ends_at = now()`.execute(portal.db);
  await clickButton(page, 'Dispute');
  await waitForText(page, 'Your session has ended');
  const [signInTab] = await Promise.all([page.context().waitForEvent('page'), clickLink(page, PROVIDER_LINK)]);
  await waitForText(signInTab, 'Needs your answer');
  await page.evaluate("dispatchEvent(new Event('focus'))");
  await clickButton(page, 'Dispute');
  await waitForText(page.locator('blockquote'), 'We sent 2,000 tokens');

  // A second tab signs in as another team.
  await page.getByLabel('Comment').fill('From the first tab');
  await signInTab.goto(`/keys#key=${await portal.createKey('principal', 'writer')}`);
  await signInTab.getByRole('heading', { name: 'Keys' }).waitFor();
  await clickButton(page, 'Add comment');
  await waitForText(page, 'Another tab has signed in as writer');
  expect((await portal.api('/cases/C1')).history.at(-1)).toMatchObject({
    step: 'disputed',
    actor: expect.stringMatching(/^lead@example\.com \(user U\d\)$/),
  });

  await page.goto('/api/v1/session/oidc?returnTo=//127.0.0.1/');
  await waitForText(page, 'What retriever spent');
  await page.goto(`/statements/${PAST_PERIOD}`);
  await waitForText(page, 'Page to print');
  groups.lead = ['planning'];
  await sql`update sessions set groups_expire_at = now()`.execute(portal.db);
  await clickLink(page, 'CSV');
  await waitForText(page.getByRole('dialog'), 'Your groups no longer have this role');
  await waitForText(page, 'The download failed');
}

async function checkViewer({ openAs }: Fixture) {
  const page = await openAs('cfo', '/cases/C1');
  await waitForText(page, 'With the operator');
  expect(await page.locator('main form').count()).toBe(0);
  const roundings = (await page.locator('main').innerText()).match(/\$0\.1[01]\d*/g);
  expect(new Set(roundings)).toEqual(new Set(['$0.1075']));
}

async function checkOperatorActions({ portal, provider, openAs }: Fixture) {
  const page = await openAs('admin', '/keys');
  await clickButton(page, 'Make a key');
  await selectRadio(page, 'Collector');
  await page.locator('dialog form').evaluate((form) => [form.requestSubmit(), form.requestSubmit()]);
  await clickButton(page, 'Done');
  expect((await portal.api('/keys')).items.filter(({ role }) => role === 'collector')).toHaveLength(1);
  await clickButton(page, 'Revoke key K1');
  await waitForText(page, 'Revoke the last operator key');
  await clickButton(page, 'Cancel');

  await clickLink(page, 'Rates');
  await clickButton(page, 'Add a price');
  for (const [label, value] of Object.entries({
    Provider: 'openai',
    Model: 'gpt-4o',
    'Uncached input': '2,5',
    Output: '10',
  })) {
    await page.getByLabel(label, { exact: true }).fill(value);
  }
  await clickButton(page, 'Preview');
  await waitForText(page, /^Uncached input must be dollars/);
  await page.getByLabel('Uncached input').fill('20');
  for (const name of ['Preview', 'Save', 'Done']) await clickButton(page, name);
  await portal.api('/reconcile', {});
  await clickButton(page, 'Edit');
  await page.getByLabel('Uncached input').fill('2');
  await clickButton(page, 'Preview');
  await waitForText(page.getByRole('row', { name: /planner/ }), '-$0.0144');
  for (const name of ['Save', 'Done']) await clickButton(page, name);
  expect((await portal.api('/prices')).rules).toMatchObject([{ rule: { prices: { input: '2', output: '10' } } }]);

  await clickLink(page, 'Access and audit');
  const [download] = await Promise.all([page.waitForEvent('download'), clickLink(page, 'CSV')]);
  const csv = await readText(await download.createReadStream());
  expect(csv).toMatch(
    new RegExp(`${provider.issuer}#lead,lead@example.com .*,principal,retriever,127.0.0.1,POST /cases/`),
  );
  expect(csv).not.toContain('slk_');
}

browserTest(
  'people sign in through the provider, are notified, and do only what they meant to',
  { timeout: 240_000 },
  async () => {
    const fixture = await openFixture();
    await checkRejectedSignIns(fixture);
    const page = await fixture.openAs('lead', await receiveClaimNotice(fixture));
    await waitForText(page, 'You can accept it, dispute it, or add a comment.');
    await checkSessionEnds(fixture, page);
    await checkViewer(fixture);
    await checkOperatorActions(fixture);
  },
);
