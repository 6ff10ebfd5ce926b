import { verifyAllInvariants } from '../billing/verification-service.js';
import { addPeriods, getPeriodAt } from '../common/time.js';
import type { DemoContext } from '../demo/context.js';
import { loadReport } from '../reporting/report-service.js';
import type { Report } from '../reporting/types.js';
import type { LocalLedger } from './local-ledger.js';
import { isJsonOutput, printResult, printUnlessJson } from './output.js';
import { reconcileFiles, reconcilePending } from './reconcile.js';
import { createLocalSession } from './session.js';
import { dim } from './text.js';
import { renderNextSteps, renderScenarioEvent, renderScenarioSummary, renderSection } from './views/demo.js';
import { renderReport } from './views/report.js';
import { renderVerification, requireVerified } from './views/verification.js';

async function runOnFiles(ledger: LocalLedger, files: string[], keep: boolean): Promise<Report> {
  await reconcileFiles(ledger, files);
  const report = await loadReport(ledger.db);
  if (!isJsonOutput()) await printResult(report, (result) => ['', renderReport(result, { stored: keep })]);
  return report;
}

async function runOnSample(ledger: LocalLedger, keep: boolean): Promise<Report> {
  const { db, ensureWorker } = ledger;
  const context: DemoContext = { db, ensureWorker, reconcile: () => reconcilePending(ledger) };
  const period = addPeriods(getPeriodAt(new Date()), -1);
  const { runScenario } = await import('../demo/scenario.js');
  const printScenario = async () => {
    const report = await runScenario({
      ...context,
      period,
      emit: (event) => printUnlessJson(renderScenarioEvent(event)),
    });
    await printUnlessJson(renderScenarioSummary(report));
    return report;
  };
  if (!keep) return printScenario();

  const { seedClosedMonth, importBillWithGap } = await import('../demo/portal-data.js');
  const { call } = await createLocalSession(ledger);
  await printUnlessJson(dim('Posting and closing the previous month, so that there are statements…'));
  await seedClosedMonth({ ...context, call }, addPeriods(period, -1));
  const report = await printScenario();
  await importBillWithGap({ ...context, call }, period);
  return report;
}

export async function runDemo(ledger: LocalLedger, files: string[], keep: boolean): Promise<void> {
  const usedSample = files.length === 0;
  const report = await (usedSample ? runOnSample(ledger, keep) : runOnFiles(ledger, files, keep));
  const verification = await verifyAllInvariants(ledger.db);
  await printUnlessJson([renderSection('Verifying the ledger'), renderVerification(verification)]);
  requireVerified(verification);
  if (keep) return (await import('./demo-server.js')).serveDemo(ledger, report);
  await printResult(report, () => renderNextSteps({ usedSample }));
}
