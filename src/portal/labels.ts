import type { CallClass } from '../attribution/types.js';
import { UNIT_NAMES } from '../common/price-units.js';
import type { FindingKind } from '../gate/types.js';
import type { CaseKind } from '../ledger/holds.js';
import type { Unit } from '../pricing/types.js';
import { toSentenceCase } from './format.js';

// Display labels for the API's codes.

export const CASE_KIND_LABELS: Record<CaseKind, string> = {
  claim: 'Claim',
  review: 'Review',
  quarantine: 'Quarantine',
  contest: 'Contest',
};

export const CALL_CLASS_LABELS: Record<CallClass, string> = {
  normal: 'Normal',
  span_anomaly_local: 'Inflated by its own team',
  cross_principal_anomaly: 'Inflated by another team',
  trace_outlier: 'In an unusually costly trace',
  unattributable: 'Cause unknown',
};

export const FINDING_KIND_LABELS: Record<FindingKind, string> = {
  credential_leak: 'Credential leak',
  prompt_leak: 'System prompt leak',
  tool_drift: 'Tool drift',
  score: 'Unusual score',
};

export const EXPECTED_SOURCE_LABELS = {
  manifest: 'from its signed manifest',
  declared: 'as its emitter declared',
  template: 'from its registered template',
  baseline: 'from its learned baseline',
  messages: 'without the repeated copies',
};

export const getUnitLabel = (unit: Unit): string => toSentenceCase(UNIT_NAMES[unit]);

export const formatCaseTitle = ({ kind, id }: { kind: CaseKind; id: string }): string =>
  `${CASE_KIND_LABELS[kind]} ${id}`;

export const formatFindingTitle = ({ kind, tool }: { kind: FindingKind; tool?: string }): string =>
  tool === undefined ? FINDING_KIND_LABELS[kind] : `Drift in ${tool}`;
