import { UserError } from '../common/errors.js';
import type { Db, Trx } from '../database/connection.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { acceptDrift, advanceDrift, dismissDrift } from './drift.js';
import {
  deleteStaleFindings,
  findDriftStates,
  findFindingDocument,
  findRelatedFindings,
  lockGate,
  markFindingDismissed,
  saveDriftStates,
  upsertFindings,
} from './finding-repository.js';
import type { GateResult } from './gate-window.js';
import type { DriftObservation } from './observations.js';
import { mergeStandingFindings } from './standing-findings.js';
import { addGateDays } from './summary-repository.js';
import type { Finding } from './types.js';

export interface FindingRaisedEvent {
  type: 'FindingRaised';
  data: Pick<Finding, 'id' | 'kind' | 'traceId' | 'tool' | 'attribution' | 'severity' | 'principals'>;
}

/** Returns an event for each finding that was not already stored. */
async function saveFindings(trx: Trx, findings: readonly Finding[]): Promise<FindingRaisedEvent[]> {
  const inserted = await upsertFindings(trx, findings);
  return inserted.map(({ id, kind, traceId, tool, attribution, severity, principals }) => ({
    type: 'FindingRaised',
    data: { id, kind, traceId, tool, attribution, severity, principals },
  }));
}

/**
 * Takes the gate lock and stores a window's findings and summaries. Call it once per window, because summaries are
 * additive. The caller must emit the returned events in `trx`.
 */
export async function saveGateFindings(
  trx: Trx,
  { findings, additions }: GateResult,
  reprocessedTraceIds: readonly string[],
): Promise<FindingRaisedEvent[]> {
  await lockGate(trx);
  const currentIds = findings.map((finding) => finding.id);
  await deleteStaleFindings(trx, reprocessedTraceIds, currentIds);
  await addGateDays(trx, additions);
  if (findings.length === 0) return [];
  return saveFindings(trx, mergeStandingFindings(await findRelatedFindings(trx, findings), findings));
}

/** Advances the stored drift states. The caller must hold the gate lock and emit the returned events in `trx`. */
export async function applyDriftObservations(
  trx: Trx,
  observations: readonly DriftObservation[],
  settings: GateSettings,
): Promise<FindingRaisedEvent[]> {
  const tools = observations.map(({ tool }) => tool);
  const { states, findings } = advanceDrift(await findDriftStates(trx, tools), observations, settings);
  await saveDriftStates(trx, states);
  return saveFindings(trx, findings);
}

export interface Dismissal {
  id: string;
  actor: string;
  reason: string;
  /** For a drift, makes the tool's current behaviour its baseline. */
  acceptAsNormal?: boolean;
}

export function dismissFinding(db: Db, { id, actor, reason, acceptAsNormal = false }: Dismissal): Promise<void> {
  return db.transaction().execute(async (trx) => {
    await lockGate(trx);
    const finding = await findFindingDocument(trx, id);
    if (!finding) throw new UserError('not_found', `There is no finding ${id}.`);
    const { tool, kind } = finding;
    if (acceptAsNormal && kind !== 'tool_drift') {
      throw new UserError('invalid', `Finding ${id} is not a drift, so it can only be dismissed.`);
    }
    if (kind === 'tool_drift' && tool !== undefined) {
      const state = (await findDriftStates(trx, [tool])).get(tool);
      if (state?.finding?.id === id) {
        await saveDriftStates(trx, [[tool, acceptAsNormal ? acceptDrift(state) : dismissDrift(state)]]);
      }
    }
    await markFindingDismissed(trx, id, actor, reason);
  });
}
