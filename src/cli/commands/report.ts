import type { Command } from 'commander';
import type { OperationInput } from '../../api/operations/index.js';
import { UserError } from '../../common/errors.js';
import { createPeriodOption, createPrincipalOption, defineCommand } from '../command.js';
import { requireReadableFiles } from '../files.js';
import { isJsonOutput, printResult } from '../output.js';
import { fetchAllPages, getServerUrl, getViewer, type LedgerSession, openSession } from '../session.js';
import { renderReport } from '../views/report.js';

export async function printReport(session: LedgerSession, scope: OperationInput<'getReport'>): Promise<void> {
  const [report, viewer] = await Promise.all([session.call('getReport', scope), getViewer(session)]);
  const openCases = isJsonOutput()
    ? []
    : await fetchAllPages((page) => session.call('listCases', { ...scope, state: 'open', ...page }));
  const offered = new Set(openCases.filter(({ offerUsd }) => offerUsd).map(({ id }) => id));
  await printResult(report, (result) => renderReport(result, { stored: true, viewer, offered, period: scope.period }));
}

export function addReconcileCommand(program: Command): void {
  defineCommand(
    program,
    'reconcile [files...]',
    "Import span files and post all pending traces. It then prints the whole ledger's report. Importing a file again counts nothing twice.",
    ['reconcile traces.jsonl', 'reconcile exports/2026-11/', 'reconcile --json | jq .billedUsd'],
  ).action(async (files: string[]) => {
    if (getServerUrl() && files.length > 0) {
      throw new UserError(
        'invalid',
        "The API does not accept files. Send the spans to the server's OTLP receiver, or unset SPANLEDGER_URL.",
      );
    }
    await requireReadableFiles(files);
    const session = await openSession({ temporal: true });
    if (session.ledger) await (await import('../reconcile.js')).reconcileFiles(session.ledger, files);
    else await session.call('reconcile', {});
    await printReport(session, {});
  });
}

export function addReportCommand(program: Command): void {
  defineCommand(program, 'report', "Print the ledger's report, without reconciling", [
    'report',
    'report --period 2026-11 --principal writer',
  ])
    .addOption(createPeriodOption('only the calls of this month'))
    .addOption(createPrincipalOption('only what this principal can see'))
    .action(async (scope: OperationInput<'getReport'>) => printReport(await openSession(), scope));
}
