// Data that `demo --keep` adds to the scenario, so that no page of the portal is empty.
import type { OperationInput, OperationName } from '../api/operations/index.js';
import { toUsd } from '../common/money.js';
import type { Period } from '../common/time.js';
import { listDailyModelCosts } from '../reporting/model-cost-repository.js';
import { type DemoContext, postSampleMonth } from './context.js';

export interface PortalDataContext extends DemoContext {
  /** Calls an API operation as the operator. */
  call<Name extends OperationName>(name: Name, input: OperationInput<Name>): Promise<unknown>;
}

const TEAMS = [
  { principal: 'planner', costCentre: 'CC-4100', budgetUsd: '75' },
  { principal: 'retriever', costCentre: 'CC-4110', budgetUsd: '20' },
  { principal: 'writer', costCentre: 'CC-4120', budgetUsd: '18' },
  { principal: 'support', costCentre: 'CC-5200', budgetUsd: '60' },
  { principal: 'payments', costCentre: 'CC-5300', budgetUsd: '10' },
  { principal: 'analytics', costCentre: 'CC-6100', budgetUsd: '40' },
];

/** Imports a bill that equals the ledger's cost for `period`, plus `untracedRows`: CSV rows for calls with no span. */
async function importBill({ db, call }: PortalDataContext, period: Period, untracedRows: string[]): Promise<void> {
  const modelCosts = await listDailyModelCosts(db, period);
  const rows = modelCosts.map(({ day, provider, model, cost }) => [day, provider, model, toUsd(cost)].join());
  const text = ['date,provider,model,amount', ...rows, ...untracedRows].join('\n');
  await call('importBills', { files: [{ name: `providers-${period}.csv`, text }] });
}

/** Posts and closes a month that has no incidents and ties out to its bill. Also sets budgets and cost centres. */
export async function seedClosedMonth(context: PortalDataContext, period: Period): Promise<void> {
  const { call } = context;
  await postSampleMonth(context, period, { withIncidents: false });
  for (const { principal, costCentre, budgetUsd } of TEAMS) {
    await call('updatePrincipal', { principal, costCentre });
    await call('setBudget', { principal, usd: budgetUsd });
  }
  await importBill(context, period, []);
  await call('closePeriod', { period });
}

/** Imports a bill with two days of untraced usage, which leaves a gap to settle. */
export const importBillWithGap = (context: PortalDataContext, period: Period): Promise<void> =>
  importBill(context, period, [`${period}-12,openai,o3,3.18`, `${period}-13,openai,o3,1.07`]);
