import { sanitizeLabel } from '../../../common/label.js';

// Does not match Vertex model ids, which end in a suffix such as `@20251001`.
const EMAIL_PATTERN = /[^\s@,;:<>()/]{1,100}@(?=[^\d\s]|[\w-]{1,100}\.)[^\s,;<>()/]+/gu;

/** Makes bill text safe to store or display. Keys and projects are often named after an e-mail address. */
export const sanitizeBillText = (text: string): string =>
  sanitizeLabel(text.includes('@') ? text.replace(EMAIL_PATTERN, '(e-mail removed)') : text);

export const quoteBillText = (text: string): string => `"${sanitizeBillText(text).slice(0, 60)}"`;

/** Removes case, spaces and punctuation. */
export const normalizeColumnName = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}€£¥]/gu, '');
