import { expect } from 'vitest';
import type { z } from 'zod';
import { isDownload, type Operation } from '../../src/api/operation.js';
import {
  type OperationInput,
  type OperationName,
  type OperationOutput,
  operations,
} from '../../src/api/operations/index.js';
import { createApiKey } from '../../src/auth/key-service.js';
import { buildRequest } from '../../src/common/api-request.js';
import { type AppOptions, createApp } from '../../src/server/app.js';
import { openLedger } from './ledger.js';

/**
 * Opens a new ledger behind the HTTP API. `as('writer')` calls it with a key of that principal. Call `close()`
 * afterwards.
 */
export async function openTestApi(options: Partial<AppOptions> = {}) {
  const ledger = await openLedger();
  const app = await createApp({ db: ledger.db, temporalContext: ledger.temporalContext, ...options });
  const tokens = new Map<string, Promise<string>>();

  function getToken(callerName: string): Promise<string> {
    const keyOptions =
      callerName === 'operator' ? { role: 'operator' as const } : { role: 'principal' as const, principal: callerName };
    const token = tokens.get(callerName) ?? createApiKey(ledger.db, keyOptions).then((key) => key.token);
    tokens.set(callerName, token);
    return token;
  }

  function as(callerName: string) {
    async function send(name: OperationName, input: object = {}, headers: object = {}) {
      const authorization = `Bearer ${await getToken(callerName)}`;
      const request = buildRequest(operations[name], input);
      return app.inject({ ...request, headers: { authorization, 'content-type': 'application/json', ...headers } });
    }
    return {
      send,
      /** Expects status 200 and a response that matches the output schema exactly. */
      async call<Name extends OperationName>(name: Name, input?: OperationInput<Name>): Promise<OperationOutput<Name>> {
        const response = await send(name, input);
        expect(response.statusCode, response.body).toBe(200);
        const operation: Operation = operations[name];
        if (isDownload(operation)) return response.body as never;
        expect((operation.output as z.ZodType).parse(response.json())).toEqual(response.json());
        return response.json();
      },
      /** Expects an error response, and returns it as `404 not_found: message`. */
      async expectError(name: OperationName, input: object = {}): Promise<string> {
        const response = await send(name, input);
        const { error } = response.json();
        expect(error, response.body).toBeDefined();
        return `${response.statusCode} ${error.code}: ${error.message}`;
      },
    };
  }

  return {
    ...ledger,
    app,
    as,
    getToken,
    operator: as('operator'),
    async close() {
      await app.close();
      await ledger.close();
    },
  };
}

export type TestApi = Awaited<ReturnType<typeof openTestApi>>;

/** Returns every item of a paginated list. */
export async function readAllPages<Item>(fetchPage: (cursor?: string) => Promise<{ items: Item[]; next?: string }>) {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const { items: pageItems, next } = await fetchPage(cursor);
    items.push(...pageItems);
    cursor = next;
  } while (cursor);
  return items;
}
