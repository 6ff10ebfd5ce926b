import { defineSearchAttributeKey } from '@temporalio/common';

// Task queues and ids carry the ledger's id, so that two ledgers can share a namespace.

export const getTaskQueue = (ledgerId: string): string => `spanledger-${ledgerId}`;

export const getSourceTaskQueue = (taskQueue: string): string => `${taskQueue}-sources`;

export const getWorkflowId = (taskQueue: string, name: string): string => `${taskQueue}.${name}`;

export const getCaseWorkflowId = (taskQueue: string, caseId: string): string =>
  getWorkflowId(taskQueue, `case-${caseId}`);

export const PERIOD_ATTRIBUTE = defineSearchAttributeKey('SpanledgerPeriod', 'KEYWORD');
export const KIND_ATTRIBUTE = defineSearchAttributeKey('SpanledgerKind', 'KEYWORD');
export const STATE_ATTRIBUTE = defineSearchAttributeKey('SpanledgerState', 'KEYWORD');
export const PRINCIPAL_ATTRIBUTE = defineSearchAttributeKey('SpanledgerPrincipal', 'KEYWORD_LIST');
