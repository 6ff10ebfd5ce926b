import { insertAuditEntry } from '../auth/audit-repository.js';
import { getPathParameters, type Route } from '../common/api-request.js';
import type { Db } from '../database/connection.js';
import type { Caller } from './operation.js';
import { serializeGrant } from './views/caller.js';

/** An allow-list, because other fields hold URLs, credentials, files and free text. */
const AUDITED_FIELDS = `
  action as revision usd respondentPaysUsd payers absorb principal respondent supplier emitter period day first last
  role group basisPoints fromDay untilDay thresholds rule template maxInputTokens acceptsQuarantine
  acceptsClaimsUpToUsd costCentre format types name preview force`
  .trim()
  .split(/\s+/);

/** Returns the path parameters, the allow-listed input fields, and the id of the resource in the response. */
export function summarizeRequest(route: Route, input: Record<string, unknown>, output: unknown): object {
  const names = [...getPathParameters(route), ...AUDITED_FIELDS].filter((name) => input[name] !== undefined);
  const { id: resultId } = (output ?? {}) as { id?: unknown };
  return { ...Object.fromEntries(names.map((name) => [name, input[name]])), resultId };
}

export function recordAction(db: Db, caller: Caller, action: string, details: object = {}): Promise<void> {
  const { actor, subject = 'local', address } = caller;
  return insertAuditEntry(db, { ...serializeGrant(caller), subject, actor, address, action, details });
}
