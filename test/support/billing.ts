import { parse } from 'csv-parse/sync';
import { afterEach, beforeEach, expect } from 'vitest';
import type { z } from 'zod';
import { type Caller, executeOperation, isDownload, LOCAL_OPERATOR, type Operation } from '../../src/api/operation.js';
import {
  type OperationInput,
  type OperationName,
  type OperationOutput,
  operations,
} from '../../src/api/operations/index.js';
import { parseUsd, sumMoney, toUsd } from '../../src/common/money.js';
import { openLedger, type TestLedger } from './ledger.js';

export const NOVEMBER = '2026-11';
/** The open period, in which corrections are booked. */
export const getCurrentPeriod = () => new Date().toISOString().slice(0, 7);
export const getNoonUs = (day: string) => Date.parse(`${day}T12:00:00Z`) * 1000;
export const sumUsd = (amounts: string[]) => toUsd(sumMoney(amounts.map(parseUsd)));

/** Opens a new ledger before each test, and verifies and closes it afterwards. */
export function setUpLedgerPerTest(onOpen: (ledger: TestLedger) => void, { verified = true } = {}) {
  let ledger: TestLedger;
  beforeEach(async () => {
    ledger = await openLedger();
    onOpen(ledger);
  });
  afterEach(async () => {
    try {
      if (verified) await ledger.expectVerified();
    } finally {
      await ledger.close();
    }
  });
}

export async function readText(chunks: AsyncIterable<string> | string): Promise<string> {
  let text = '';
  for await (const chunk of chunks) text += chunk;
  return text;
}

export const parseCsvRows = async ({ body }: { body: AsyncIterable<string> | string }) =>
  parse(await readText(body), { columns: true }) as Record<string, string>[];

/** Returns a function that calls an operation as `principal`, or as the operator if it is omitted. */
export function createOperationCaller(ledger: TestLedger, principal?: string) {
  const caller: Caller = principal ? { role: 'member', principal, actor: principal } : LOCAL_OPERATOR;
  const context = { db: ledger.db, caller, getTemporalContext: async () => ledger.temporalContext };
  return async <Name extends OperationName>(name: Name, input: OperationInput<Name>) => {
    const definition: Operation = operations[name];
    const output = await executeOperation(definition, context, input);
    if (!isDownload(definition)) expect((definition.output as z.ZodType).parse(output)).toEqual(output);
    return output as OperationOutput<Name>;
  };
}

/** Parses a decimal to an integer scaled by 10 ** 24. */
export function parseExactDecimal(text = '0'): bigint {
  const [integerPart, fraction = ''] = text.split('.');
  return BigInt(integerPart + fraction.padEnd(24, '0'));
}
