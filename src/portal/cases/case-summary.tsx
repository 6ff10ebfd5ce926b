import type { ReactNode } from 'react';
import { formatUsd } from '../../common/money.js';
import { createCaseFormatter } from '../amounts.js';
import { Principal } from '../ui/principal.js';
import type { Case } from './status.js';

/** Renders the API's `statement` text, highlighting the party names and the amount. */
export function CaseSummaryText({ caseDetail }: { caseDetail: Case }) {
  const { statement, kind, emitter, respondent, claimUsd, payerOnly } = caseDetail;
  const amountHighlight = {
    before: '',
    text: formatUsd(claimUsd),
    node: <strong key="amount">{createCaseFormatter(caseDetail)(claimUsd)}</strong>,
  };
  const createPartyHighlight = (before: string, name: string) => ({
    before,
    text: name,
    node: <Principal key={before} name={name} />,
  });
  const highlights =
    kind === 'quarantine' || payerOnly
      ? [amountHighlight, createPartyHighlight(' by ', emitter)]
      : [
          createPartyHighlight('', emitter),
          amountHighlight,
          createPartyHighlight(kind === 'contest' ? ' asks ' : ' from ', respondent),
        ];
  const nodes: ReactNode[] = [];
  let remainingText = statement;
  for (const { before, text, node } of highlights) {
    const matchIndex = remainingText.indexOf(before + text);
    if (matchIndex < 0) break;
    nodes.push(remainingText.slice(0, matchIndex + before.length), node);
    remainingText = remainingText.slice(matchIndex + before.length + text.length);
  }
  return (
    <p className="case-summary">
      {nodes}
      {remainingText}
    </p>
  );
}
