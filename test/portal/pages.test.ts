import axe from 'axe-core';
import type { Page } from 'playwright-core';
import { expect } from 'vitest';
import { generateSampleMonth } from '../../src/demo/sample.js';
import { PAST_PERIOD, PAST_PERIOD_US } from '../service/support.js';
import { buildAgentSpan, buildChatSpan, buildToolSpan, toSpanId, toTraceId } from '../support/spans.js';
import { browserTest, clickButton, clickLink, openPortal, waitForPageLoad, waitForText } from './browser.js';

const DISPLAY_MODES = [
  { colorScheme: 'light', width: 1280 },
  { colorScheme: 'dark', width: 360 },
] as const;

/** Runs axe and checks for horizontal overflow, in light mode at desktop width and in dark mode at phone width. */
async function checkAccessibility(page: Page) {
  await waitForPageLoad(page);
  await page.evaluate(axe.source);
  for (const { colorScheme, width } of DISPLAY_MODES) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const { violations, passes } = await page.evaluate<axe.AxeResults>(
      "axe.run({ resultTypes: ['violations'], preload: false })",
    );
    // axe measures no contrast while a modal dialog is open.
    const expectedRule = (await page.getByRole('dialog').count()) > 0 ? 'label' : 'color-contrast';
    expect(passes.map(({ id }) => id)).toContain(expectedRule);
    const faults = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    const overflow = await page.evaluate('document.documentElement.scrollWidth - innerWidth');
    expect.soft({ faults, overflow }, `${page.url()} in ${colorScheme}`).toEqual({ faults: [], overflow: 0 });
  }
}

browserTest(
  'every page passes axe in light and dark mode, and has no overflow at phone width',
  { timeout: 600_000 },
  async () => {
    const portal = await openPortal(
      [...generateSampleMonth(PAST_PERIOD, { withIncidents: true })].flatMap(({ spans }) => spans),
    );
    const { cases, findings, anomalies } = await portal.getVerifiedReport();
    const claim = cases.find(({ kind, respondent }) => kind === 'claim' && respondent === 'retriever');
    const review = cases.find(({ kind }) => kind === 'review');
    expect(findings.map(({ kind }) => kind).sort()).toEqual(['credential_leak', 'tool_drift']);

    const views = new Map([
      [
        'retriever',
        [
          '/',
          '/cases',
          `/cases/${claim?.id}`,
          '/statements',
          `/statements/${PAST_PERIOD}`,
          `/statements/${PAST_PERIOD}/calls`,
          '/standing-answers',
          '/rates',
          '/nowhere',
        ],
      ],
      [
        undefined,
        [
          '/',
          '/rulings',
          `/cases/${review?.id}`,
          `/traces/${anomalies[0]?.traceId}?span=${anomalies[0]?.spanId}`,
          '/findings',
          ...findings.map(({ id }) => `/findings/${id}`),
          '/statements',
          '/flows',
          '/explorer?by=model,agent',
          '/explorer?view=changes&where=principal%3Dwriter',
          '/baselines',
          '/month-end',
          '/health',
          '/principals',
          '/sources',
          '/rates',
          '/keys',
        ],
      ],
    ]);
    for (const [principal, paths] of views) {
      const page = await portal.signIn(principal);
      for (const path of paths) {
        await page.goto(path);
        await checkAccessibility(page);
        expect(await page.getByRole('alert').count(), path).toBe(0);
      }
    }

    const writer = await portal.signIn('writer', `/cases/${claim?.id}`);
    await waitForText(writer, 'Accept the size as normal');
    await clickLink(writer, 'Open the baseline');
    await checkAccessibility(writer);
    await clickButton(writer, 'Reset');
    await waitForText(writer, 'It releases no held call');
    await clickButton(writer, 'Reset the baseline');
    await waitForText(writer, 'The baseline is reset');

    const operator = await portal.signIn(undefined, '/findings');
    await clickLink(operator, /^Drift in/);
    await clickButton(operator, 'Accept as normal');
    await clickButton(operator, 'Accept');
    await waitForText(operator, 'Accepted as the new normal');
    await operator.goto('/keys');
    await clickButton(operator, 'Make a key');
    await checkAccessibility(operator);
    const anonymousPage = await portal.openAnonymousPage();
    await anonymousPage.goto('/');
    await checkAccessibility(anonymousPage);
  },
);

browserTest('a large trace renders only the visible rows, and can be searched, filtered and collapsed', async () => {
  const commonFields = { baseUs: PAST_PERIOD_US, parent: 1 };
  const portal = await openPortal([
    buildAgentSpan({ baseUs: PAST_PERIOD_US, id: 1, principal: 'planner', from: 0, to: 13_000_000 }),
    ...Array.from({ length: 12_000 }, (_, index) =>
      buildToolSpan({ ...commonFields, id: index + 2, principal: 'planner', tool: `step-${index}` }),
    ),
    buildAgentSpan({ ...commonFields, id: 12_100, principal: 'retriever', to: 12_900_000 }),
    buildChatSpan({ ...commonFields, id: 12_101, parent: 12_100, principal: 'writer', input: 41_000, declared: 2000 }),
  ]);
  const page = await portal.signIn(undefined, `/traces/${toTraceId(1)}?span=${toSpanId(12_101)}`);
  const selected = page.getByRole('treeitem', { selected: true });
  await waitForText(selected, 'chat gpt-4o');
  expect(await page.getByRole('treeitem').count()).toBeLessThan(50);

  await page.getByRole('tree').focus();
  await page.keyboard.press('ArrowLeft');
  await waitForText(selected, 'Caused the excess');
  expect(page.url()).toContain(`span=${toSpanId(12_100)}`);
  await page.keyboard.press('Home');
  await waitForText(selected, 'invoke_agent planner');
  await page.keyboard.press('ArrowLeft');
  await waitForText(page, /^1 of 12,003 spans/);
  await page.keyboard.press('ArrowRight');

  await page.getByLabel('Only flagged spans').check();
  await waitForText(page, /^3 of 12,003 spans/);
  await page.getByLabel('Only flagged spans').uncheck();
  await page.getByLabel('Find a span').fill('STEP-7777');
  await waitForText(page, /^2 of 12,003 spans/);
});

browserTest('a view shows a load error and recovers, and the theme switch and mobile menu work', async () => {
  const portal = await openPortal();
  const page = await portal.signIn();
  await clickButton(page, 'Theme: system. Change to light');
  await clickButton(page, 'Theme: light. Change to dark');
  await page.setViewportSize({ width: 360, height: 800 });
  await page.reload();
  await waitForPageLoad(page);
  expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(15, 18, 23)');

  await page.context().setOffline(true);
  await clickButton(page, 'Menu');
  await clickLink(page, 'Findings');
  await waitForText(page, 'This could not be loaded');
  await page.context().setOffline(false);
  await waitForText(page, 'No open findings');
  expect(await page.getByRole('navigation', { name: 'Main' }).isVisible()).toBe(false);
});
