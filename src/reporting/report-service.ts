import { summarizeCase } from '../cases/summary.js';
import type { CaseRecord, CaseSummary } from '../cases/types.js';
import { toUsd } from '../common/money.js';
import { type Db, withSnapshot } from '../database/connection.js';
import { redactFinding } from '../gate/visibility.js';
import { buildReport } from './report.js';
import {
  countDeadLettersByReason,
  listCasesInScope,
  listCostliestAnomalies,
  listLargestCauses,
  listMostSevereFindings,
  sumChargesInScope,
  sumCountersInScope,
  sumUsageInScope,
} from './report-repository.js';
import type { Report, ReportScope } from './types.js';

/** Summarizes each case, with its largest independent causes. */
export async function loadCaseSummaries(db: Db, cases: readonly CaseRecord[]): Promise<CaseSummary[]> {
  const caseIds = cases.filter(({ kind }) => kind !== 'contest').map(({ id }) => id);
  const causesByCase = Map.groupBy(await listLargestCauses(db, caseIds), (cause) => cause.caseId);
  return cases.map((caseRecord) => {
    const rows = causesByCase.get(caseRecord.id) ?? [];
    const causes = rows.map(({ traceId, spanId, claim, calls }) => ({ traceId, spanId, usd: toUsd(claim), calls }));
    return summarizeCase(caseRecord, causes);
  });
}

export function loadReport(db: Db, scope: ReportScope = {}): Promise<Report> {
  return withSnapshot(db, async (snapshot) => {
    const findings = await listMostSevereFindings(snapshot, scope);
    const parts = {
      usage: await sumUsageInScope(snapshot, scope),
      charges: await sumChargesInScope(snapshot, scope),
      counters: await sumCountersInScope(snapshot, scope),
      anomalies: await listCostliestAnomalies(snapshot, scope),
      cases: await loadCaseSummaries(snapshot, await listCasesInScope(snapshot, scope)),
      findings: findings.map((finding) => redactFinding(finding, scope.principal)),
      setAside: await countDeadLettersByReason(snapshot, scope),
    };
    return buildReport(parts, scope.principal === undefined ? 'ledger' : 'principal');
  });
}
