import type { NoteCode } from '../dialects/notes.js';
import type { Call } from './types.js';

const GATEWAY_DEPENDENT_NOTES: string[] = ['gateway-usage-only', 'gateway-model-only'] satisfies NoteCode[];

/**
 * Whether a call has a cost only because another principal's gateway supplied usage or a model that its client did not.
 */
export const isPricedFromGateway = ({ gateways, notes }: Call): boolean =>
  gateways !== undefined && GATEWAY_DEPENDENT_NOTES.some((note) => notes?.includes(note));

const UNCERTAIN_CALL_NOTES = ['possible-copy', 'sent-by-two-keys', 'cache-disputed'] as const satisfies NoteCode[];

/** The reason why the provider may not have billed this call at all, if there is one. */
export const findCallUncertainty = ({ notes }: Pick<Call, 'notes'>) =>
  notes && UNCERTAIN_CALL_NOTES.find((note) => notes.includes(note));
