import { readFile } from 'node:fs/promises';
import { expect } from 'vitest';
import { addDays, getStartOfDayUs } from '../../src/common/time.js';
import { PAST_PERIOD } from '../service/support.js';
import { buildChatSpan } from '../support/spans.js';
import { browserTest, clickButton, clickLink, openPortal, waitForText } from './browser.js';

browserTest('the overview leads through the explorer to a trace', { timeout: 180_000 }, async () => {
  const portal = await openPortal();
  await portal.configure('dimensions', { feature: 'app.feature' });
  let trace = 0;
  // Each call costs $0.251.
  const createCalls = (day: string, count: number, feature: string, principal = 'acme') =>
    Array.from({ length: count }, () => {
      trace += 1;
      const attributes = { 'app.feature': feature };
      return buildChatSpan({ trace, principal, input: 100_000, baseUs: getStartOfDayUs(day), attributes });
    });
  const firstDay = `${PAST_PERIOD}-02`;
  await portal.importAndReconcile([
    ...[0, 1, 2, 3].flatMap((offset) => createCalls(addDays(firstDay, offset), 1, 'search')),
    ...createCalls(addDays(firstDay, 7), 17, '<b>export</b>'),
    // Neither another team's later month nor a future call decides the month that opens.
    ...createCalls(addDays(firstDay, 31), 1, 'search', 'other'),
    ...createCalls('2099-01-01', 1, 'search'),
  ]);

  const page = await portal.signIn('acme');
  await waitForText(page, '17 times its usual');
  expect(await page.getByLabel('Month').inputValue()).toBe(PAST_PERIOD);
  await clickLink(page, 'See why');
  await waitForText(page, '+$4.02');
  await page.goBack();

  await clickLink(page, 'acme-agent');
  await page.getByLabel('Group by').selectOption('feature');
  const listGroups = () => page.getByRole('table', { name: 'Spend by group' }).getByRole('rowheader').allTextContents();
  await expect.poll(listGroups, { timeout: 30_000 }).toEqual(['<b>export</b>', 'search']);
  await page.getByRole('columnheader').getByRole('link', { name: 'Cost' }).click();
  await page.reload();
  await expect.poll(listGroups, { timeout: 30_000 }).toEqual(['search', '<b>export</b>']);

  const [download] = await Promise.all([page.waitForEvent('download'), clickLink(page, 'CSV')]);
  expect(await readFile(await download.path(), 'utf8')).toMatch(/^feature,usd,.*\r\n<b>export<\/b>,4.267,17,/);

  await page.getByLabel('Filter by').selectOption('feature');
  await page.getByLabel('Value').fill('search');
  await clickButton(page, 'Add filter');
  await expect.poll(listGroups, { timeout: 30_000 }).toEqual(['search']);
  await page.locator('.recharts-bar-rectangle path').first().click();
  await page.waitForURL(new RegExp(`from=${firstDay}`));
  await page.getByRole('rowheader').getByRole('link').click();
  await clickLink(page, /^Trace 0/);
  await page.waitForURL(/\/traces\/0+1$/);
});
