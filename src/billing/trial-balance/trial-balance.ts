import { z } from 'zod';
import { type Money, sumMoney, toUsd } from '../../common/money.js';
import type { Period } from '../../common/time.js';
import { usdSchema } from '../statements/statement-schema.js';

const debitCreditSchema = z.object({ debitUsd: usdSchema, creditUsd: usdSchema });

export const trialBalanceSchema = debitCreditSchema.extend({
  period: z.string().nullable(),
  accounts: z.array(
    debitCreditSchema.extend({
      account: z.enum(['billed', 'held', 'quarantined', 'prepaid', 'provider']),
      party: z.string(),
    }),
  ),
});
export type TrialBalance = z.infer<typeof trialBalanceSchema>;

export type AccountBalance = Pick<TrialBalance['accounts'][number], 'account' | 'party'> & { amount: Money };

const sumDebitsAndCredits = (balances: readonly AccountBalance[]) => ({
  debitUsd: toUsd(sumMoney(balances.map(({ amount }) => (amount > 0n ? amount : 0n)))),
  creditUsd: toUsd(sumMoney(balances.map(({ amount }) => (amount < 0n ? -amount : 0n)))),
});

export const buildTrialBalance = (period: Period | undefined, balances: readonly AccountBalance[]): TrialBalance => ({
  period: period ?? null,
  ...sumDebitsAndCredits(balances),
  accounts: balances.map((row) => ({ account: row.account, party: row.party, ...sumDebitsAndCredits([row]) })),
});
