import { expect, test } from 'vitest';
import { HOLD_REASONS, VERDICT_NOTES } from '../../src/attribution/reasons.js';
import { toPortalAdvice } from '../../src/portal/advice.js';
import { formatValidationMessage } from '../../src/portal/ui/validation-message.js';
import { UNPRICED_REASONS } from '../../src/pricing/reasons.js';

test.each([true, false])('advice names no command, flag or placeholder (isOperator: %s)', (isOperator) => {
  const fixes = Object.values({ ...VERDICT_NOTES, ...UNPRICED_REASONS }).map(({ fix }) => fix);
  for (const text of [...fixes, ...Object.values(HOLD_REASONS).map(({ next }) => next)]) {
    expect(toPortalAdvice(text, isOperator)).not.toMatch(/`spanledger |`prices | --\w|\bNAME\b/);
  }
  expect(toPortalAdvice(UNPRICED_REASONS['no-tier-rate'].fix, isOperator)).toMatch(
    isOperator ? 'under Rates' : 'The operator can',
  );
});

test.each([
  ['rules.0.prices.input: must be dollars, not "1,5"', 'Uncached input must be dollars, not "1,5".'],
  ['costCentre: Too big: expected string to have <=256 characters', 'Cost centre must be at most 256 characters long.'],
  [
    'hours: Invalid input: expected int, received number; day: expected a day',
    'Hours must be a whole number. Day must be a day.',
  ],
  ['An offer must be above $0.', 'An offer must be above $0.'],
])('the validation message %s names its field in words', (message, expected) => {
  expect(formatValidationMessage(message, (name) => ({ input: 'Uncached input' })[name])).toBe(expected);
});
