import { expect, onTestFinished, test } from 'vitest';
import { openTestApi } from '../support/api.js';
import { createDatabase, hasRealPostgres, runQuery } from '../support/services.js';
import { buildChatSpan, START_US } from '../support/spans.js';

/** The table that Prisma creates from LiteLLM's schema. */
const SCHEMA = `
  create table "LiteLLM_SpendLogs" (
    request_id text primary key, call_type text not null, api_key text not null default '',
    spend double precision not null default 0, total_tokens integer not null default 0,
    prompt_tokens integer not null default 0, completion_tokens integer not null default 0,
    "startTime" timestamp(3) not null, "endTime" timestamp(3) not null, "completionStartTime" timestamp(3),
    model text not null default '', model_id text default '', model_group text default '',
    custom_llm_provider text default '', api_base text default '', "user" text default '', metadata jsonb default '{}',
    cache_hit text default '', cache_key text default '', request_tags jsonb default '[]', team_id text,
    organization_id text, end_user text, requester_ip_address text, messages jsonb default '{}',
    response jsonb default '{}', session_id text, status text, mcp_namespaced_tool_name text, agent_id text,
    proxy_server_request jsonb default '{}', request_duration_ms integer
  );
  create index on "LiteLLM_SpendLogs" ("startTime", request_id)`;

const RESPONSE_ID = 'chatcmpl-447ecf3359bc54513ba880a1';

/** By default 1,000 tokens in and 100 out of gpt-4o, which cost $0.0035. */
const createRow = (requestId: string, fields: object = {}) => ({
  request_id: requestId,
  call_type: 'acompletion',
  api_key: 'a1b2c3',
  spend: 99,
  total_tokens: 1100,
  prompt_tokens: 1000,
  completion_tokens: 100,
  startTime: '2026-11-03 12:00:01.100',
  endTime: '2026-11-03 12:00:01.400',
  model: 'gpt-4o-2024-08-06',
  model_group: 'smart',
  custom_llm_provider: 'openai',
  cache_hit: 'None',
  cache_key: 'Cache OFF',
  status: 'success',
  ...fields,
});

test.skipIf(!hasRealPostgres)("each row is a call of its team, and is billed once with its client's span", async () => {
  const [database, api] = await Promise.all([createDatabase(), openTestApi()]);
  onTestFinished(() => api.close());
  onTestFinished(() => database.drop());
  const later = { startTime: '2026-11-20 08:00:00', endTime: '2026-11-20 08:00:01' };
  const rows = [
    createRow(RESPONSE_ID, { team_id: 'gateway-team' }),
    createRow(`${RESPONSE_ID}_cache_hit1795161600.25`, { ...later, team_id: 'cached', cache_hit: 'True' }),
    createRow('chatcmpl-aliased-0000000000000', {
      ...later,
      team_id: '7c1d',
      cache_hit: 'False',
      metadata: {
        user_api_key_team_alias: 'search',
        additional_usage_values: { prompt_tokens_details: { cached_tokens: 800 } },
      },
    }),
    createRow('failed', { ...later, team_id: 'failing', status: 'failure', prompt_tokens: 0, completion_tokens: 0 }),
    createRow('tool', {
      ...later,
      team_id: 'tools',
      call_type: 'call_mcp_tool',
      prompt_tokens: 0,
      completion_tokens: 0,
    }),
    createRow('no-usage', { ...later, team_id: 'streaming', prompt_tokens: 0, completion_tokens: 0 }),
    createRow('next-month', { team_id: 'bulk', startTime: '2026-12-01 00:00:00', endTime: '2026-12-01 00:00:01' }),
    // More than one page of rows with one start time, in the last millisecond of the range.
    ...Array.from({ length: 2100 }, (_, index) =>
      createRow(`chatcmpl-bulk-${String(index).padStart(12, '0')}`, {
        team_id: 'bulk',
        startTime: '2026-11-30 23:59:59.999',
        endTime: '2026-12-01 00:00:01',
      }),
    ),
  ];
  await runQuery(
    database.url,
    `${SCHEMA}; alter database ${new URL(database.url).pathname.slice(1)} set timezone = 'Asia/Tokyo';
    insert into "LiteLLM_SpendLogs" select * from json_populate_recordset(null::"LiteLLM_SpendLogs", '${JSON.stringify(rows)}')`,
  );
  await api.send([buildChatSpan({ principal: 'client', baseUs: START_US, responseId: RESPONSE_ID })]);

  const url = new URL(database.url);
  process.env.SPANLEDGER_SOURCE_LITELLM = decodeURIComponent(url.password) || 'unused';
  url.password = '';
  await api.operator.call('addSource', {
    name: 'proxy',
    type: 'litellm',
    url: url.href,
    secretEnv: 'SPANLEDGER_SOURCE_LITELLM',
  });
  for (let run = 0; run < 2; run++) {
    await api.operator.call('syncSource', { name: 'proxy', from: '2026-11-01', to: '2026-12-01' });
    const { calls, unpricedCalls, billedUsd, usd } = await api.report();
    expect({ calls, unpricedCalls, total: usd.total }).toEqual({ calls: 2103, unpricedCalls: 1, total: '7.356' });
    expect(billedUsd).toMatchObject({ client: '0.0035', search: '0.0025', bulk: '7.35' });
  }
  await api.expectVerified();

  await runQuery(database.url, 'drop table "LiteLLM_SpendLogs"');
  expect(await api.operator.expectError('testSource', { name: 'proxy' })).toMatch(/LiteLLM_SpendLogs does not exist/);
});
