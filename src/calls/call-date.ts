import { DAY_MS } from '../common/time.js';
import { withNote } from '../dialects/notes.js';
import type { NormalizedSpan } from './types.js';

const MAX_FUTURE_US = DAY_MS * 1000;
const MAX_PAST_US = 365 * DAY_MS * 1000;

/** Adds a note to a call whose date suggests a wrong clock. The date decides its period and its rate. */
export function addDateNote({ call, startUs }: NormalizedSpan, receivedUs: number): void {
  if (call && startUs > receivedUs + MAX_FUTURE_US) call.notes = withNote(call.notes, 'dated-in-future');
  if (call && startUs < receivedUs - MAX_PAST_US) call.notes = withNote(call.notes, 'dated-long-ago');
}
