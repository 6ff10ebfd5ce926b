import { expect, test } from 'vitest';
import { selectStandingAcceptances } from '../../src/cases/standing-answers.js';

const createQuarantine = (reasons) => ({ kind: 'quarantine', respondent: 'acme', acceptsQuarantine: true, reasons });

test.each(['possible-copy', 'sent-by-two-keys', 'cache-disputed'])(
  'a standing answer does not accept a quarantine that contains a %s call',
  (reason) => {
    const certain = createQuarantine({ 'several-suspects': 2, [reason]: 0 });
    const uncertain = createQuarantine({ 'several-suspects': 2, [reason]: 1 });
    expect(selectStandingAcceptances([certain, uncertain])).toEqual([certain]);
  },
);
