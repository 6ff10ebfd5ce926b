import { z } from 'zod';
import { currencySchema } from '../../billing/currencies/conversion.js';
import { listExchangeRateRows } from '../../billing/currencies/exchange-rate-repository.js';
import * as exchangeRates from '../../billing/currencies/exchange-rate-service.js';
import type { Db } from '../../database/connection.js';
import { defineOperation } from '../operation.js';
import { emptyInputSchema, periodSchema, timestampSchema } from '../schemas.js';

const exchangeRateSchema = z.object({
  period: z.string(),
  currency: z.string(),
  usdPerUnit: z.string().describe('Converts the bills of the month'),
  issuedUsdPerUnit: z.string().nullable().describe("Frozen at the close. Converts the month's statements and journal"),
  setBy: z.string(),
  setAt: timestampSchema,
});

const loadRates = async (db: Db) =>
  (await listExchangeRateRows(db)).map(({ actor, setAt, ...row }) => ({
    ...row,
    setBy: actor,
    setAt: setAt.toISOString(),
  }));

export const listExchangeRates = defineOperation({
  method: 'GET',
  path: '/exchange-rates',
  summary: 'Monthly exchange rates, newest first',
  access: 'viewer',
  input: emptyInputSchema,
  output: z.object({ items: z.array(exchangeRateSchema) }),
  run: async ({ db }) => ({ items: await loadRates(db) }),
});

export const setExchangeRate = defineOperation({
  method: 'PUT',
  path: '/exchange-rates/{period}/{currency}',
  summary: "Set a currency's rate for a month, and convert that month's bills at it",
  access: 'operator',
  input: z.strictObject({
    period: periodSchema,
    currency: currencySchema,
    usdPerUnit: z
      .string()
      .regex(/^\d{1,6}(\.\d{1,12})?$/, 'expected a decimal with a point, such as 1.08')
      .refine((rate) => /[1-9]/.test(rate), 'must be > 0')
      .describe('The dollars that one unit of the currency buys'),
  }),
  output: exchangeRateSchema,
  async run({ db, caller }, { period, currency, usdPerUnit }) {
    await exchangeRates.setExchangeRate(db, { currency, usdPerUnit, ratePeriod: period }, caller.actor);
    const rates = await loadRates(db);
    return rates.find((rate) => rate.period === period && rate.currency === currency) as (typeof rates)[number];
  },
});
