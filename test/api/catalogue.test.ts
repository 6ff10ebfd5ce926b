// Catalogue downloads, against a local server.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { installSchedules } from '../../src/workers/schedules.js';
import { getWorkflowId } from '../../src/workflows/names.js';
import { openTestApi } from '../support/api.js';
import { waitUntil } from '../support/ledger-test.js';
import { buildChatSpan } from '../support/spans.js';

const createDataFile = (model: string) =>
  JSON.stringify([
    {
      id: 'openai',
      api_pattern: 'https://api\\.openai\\.com',
      models: [{ id: model, match: { equals: model }, prices: { input_mtok: 1, output_mtok: 10 } }],
    },
  ]);

const FILES = new Map([
  ['/first.json', createDataFile('gpt-9')],
  ['/second.json', createDataFile('gpt-10')],
  ['/page.html', '<html>secret</html>'],
  ['/empty.json', '[]'],
  ['/huge.json', ' '.repeat(17 * 2 ** 20)],
]);

test('a download prices new models, on demand and on a Schedule, and unprices none', async ({ onTestFinished }) => {
  await using server = createServer((request, response) => {
    const body = FILES.get(request.url);
    response.writeHead(body ? 200 : 404, { connection: 'close' }).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  const api = await openTestApi();
  onTestFinished(() => api.close());
  const { call, expectError } = api.operator;
  await call('changeSettings', { prices: { catalogueUrl: `${origin}/second.json` } });
  await api.post(['gpt-9', 'gpt-10'].map((model, index) => buildChatSpan({ trace: index + 1, model })));

  for (const [url, message] of [
    [`${origin}/missing.json?token=secret`, /missing\.json: the server responded with HTTP 404\.$/],
    [`${origin}/page.html`, /the response is not JSON\.$/],
    [`${origin}/empty.json`, /no providers/],
    [`${origin}/huge.json`, /exceeds 16 MiB/],
    ['data.json', /must be an http or https URL/],
  ])
    expect(await expectError('updateCatalogue', { url })).toMatch(message);
  expect((await call('listPrices')).catalogues).toHaveLength(1);

  expect(await call('updateCatalogue', { url: `${origin}/first.json` })).toMatchObject({
    adopted: true,
    warnings: [expect.stringContaining('lacks prices')],
  });
  const laterCall = buildChatSpan({ trace: 3, baseUs: (Date.now() + 60_000) * 1000 });
  expect(await api.post([laterCall])).toMatchObject({ unpricedCalls: 1, usd: { total: '0.0055' } });

  const { client, taskQueue } = api.temporalContext;
  const schedule = client.schedule.getHandle(getWorkflowId(taskQueue, 'prices'));
  await call('changeSettings', { prices: { updateHours: 24 } });
  await installSchedules(api.temporalContext);
  expect((await schedule.describe()).spec.intervals).toMatchObject([{ every: 86_400_000 }]);
  await schedule.trigger();
  await waitUntil(async () => expect((await call('listPrices')).catalogues[2]?.adoptedBy).toBe('schedule'));
  expect(await api.post()).toMatchObject({ unpricedCalls: 0, usd: { total: '0.0075' } });
  expect(await call('updateCatalogue', { fetch: true })).toMatchObject({ adopted: false });

  await call('changeSettings', { prices: { updateHours: 0 } });
  await installSchedules(api.temporalContext);
  await expect(schedule.describe()).rejects.toThrow(/not found/i);
});
