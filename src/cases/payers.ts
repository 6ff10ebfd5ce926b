import { toUsd } from '../common/money.js';
import type { Payer } from '../ledger/holds.js';
import type { EncodedPayer } from './types.js';

export const encodePayers = (payers: readonly Payer[]): EncodedPayer[] =>
  payers.map(({ principal, amount }) => ({ principal, amount: amount.toString() }));

export const decodePayers = (payers: readonly EncodedPayer[]): Payer[] =>
  payers.map(({ principal, amount }) => ({ principal, amount: BigInt(amount) }));

/** Converts stored payers to their public form, in dollars. */
export const serializePayers = (payers: readonly EncodedPayer[]) =>
  decodePayers(payers).map(({ principal, amount }) => ({ principal, usd: toUsd(amount) }));
