import { ExternalLink } from 'lucide-react';
import { useParams } from 'react-router';
import { createCaseFormatter } from '../amounts.js';
import { useApi } from '../api/client.js';
import { CallBaselineCard } from '../baselines/distribution.js';
import { formatPeriod } from '../format.js';
import { formatCaseTitle } from '../labels.js';
import { Page } from '../ui/layout.js';
import { AmountFormatContext } from '../ui/money.js';
import { QueryResult } from '../ui/states.js';
import { Advice } from './advice.js';
import { CaseSummaryText } from './case-summary.js';
import { ClaimCalculation } from './claim-calculation.js';
import { DecisionCard } from './decision-card.js';
import { CaseCalls, CaseTrace, Causes } from './evidence.js';
import { CaseHistory } from './history.js';
import { type Case, CaseStatus } from './status.js';

function CaseBody({ caseDetail }: { caseDetail: Case }) {
  const holdsCalls = caseDetail.calls > 0 && !caseDetail.payerOnly;
  return (
    <AmountFormatContext value={createCaseFormatter(caseDetail)}>
      <CaseSummaryText caseDetail={caseDetail} />
      <div className="case-layout">
        {holdsCalls && <ClaimCalculation caseDetail={caseDetail} />}
        <DecisionCard caseDetail={caseDetail} />
      </div>
      <CallBaselineCard call={caseDetail.largestCall} />
      <CaseTrace caseDetail={caseDetail} />
      <div className="case-layout">
        <div className="stack">
          {!!caseDetail.causes?.length && <Causes caseDetail={caseDetail} />}
          {holdsCalls && <CaseCalls caseDetail={caseDetail} />}
        </div>
        <div className="stack">
          <CaseHistory caseDetail={caseDetail} />
          <Advice caseDetail={caseDetail} />
        </div>
      </div>
    </AmountFormatContext>
  );
}

export function CasePage() {
  const { caseId = '' } = useParams();
  const query = useApi(
    'getCase',
    { caseId },
    {
      // Never serve a case from the cache, and poll while it is decided but not yet settled.
      gcTime: 0,
      refetchInterval: ({ state: { data } }) => (data?.outcome && data.state !== 'settled' ? 2000 : false),
    },
  );
  const caseDetail = query.data;
  return (
    <Page
      title={caseDetail ? formatCaseTitle(caseDetail) : `Case ${caseId}`}
      badge={
        caseDetail && (
          <>
            <CaseStatus caseRow={caseDetail} />
            <span className="muted">{formatPeriod(caseDetail.period)}</span>
          </>
        )
      }
      back={{ to: '/cases', label: 'Cases' }}
      actions={
        caseDetail?.temporalUrl && (
          <a className="button" href={caseDetail.temporalUrl} target="_blank" rel="noreferrer">
            Workflow in Temporal <ExternalLink />
          </a>
        )
      }
    >
      <QueryResult query={query}>
        {(loadedCase) => <CaseBody key={loadedCase.id} caseDetail={loadedCase} />}
      </QueryResult>
    </Page>
  );
}
