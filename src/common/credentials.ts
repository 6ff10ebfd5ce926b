import { isRandomLooking } from './character-classes.js';
import { type Credential, scanWithSecretlint } from './secretlint.js';

/**
 * A fast pre-filter. Every known format has a long non-hex run, a URL with a password, or a fixed marker. Most text has
 * none.
 */
const mayContainKnownFormat = (text: string) =>
  (/\b[\w-]{19}/.test(text) && /[g-zG-Z][\w-]{18}/.test(text)) ||
  /:\/\/[^\s@/]{1,520}@|PRIVATE KEY|hooks\.slack|glc_|ops_ey/.test(text);

/** Formats that secretlint leaves out, or knows only in their newest form. */
const FORMATS: [rule: string, pattern: RegExp, accept?: (value: string) => boolean][] = [
  ['aws', /(?:AKIA|ASIA)[A-Z2-7]{16}(?![A-Z\d])|\bAKIA[A-Z\d]{16}\b/g],
  ['google', /AIza[\w-]{35}(?![\w-])/g],
  ['stripe', /[rs]k_(?:live|test)_[A-Za-z\d]{20,250}/g],
  ['api-key', /(?<![A-Za-z\d])sk-[\w-]{20,250}/g, isGenerated],
  ['jwt', /(?<![\w-])eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{16,2000}/g],
];

const KEY_KIND = 'api|access|secret|private|account|auth|signing|encryption|license|subscription';
const SECRET_NAME = `secret|token|passw(?:or)?d|passphrase|pwd|credentials?|authorization|(?:${KEY_KIND})[ _-]?key(?:[_-]?id)?`;
const ASSIGNMENT = String.raw`["'*\x60]{0,3}(?:\s{0,8}(?:=>|[:=])| is:?\s)[\s"'*\x60]{0,12}(?:(?:bearer|basic|token) )?`;
const NAMED_VALUE = new RegExp(
  String.raw`(?:(${SECRET_NAME})${ASSIGNMENT}|bearer )(?=([^\s"'\x60,;<>\\]{10,2000}))`,
  'gi',
);
/** Pagination and request tokens, which are not secrets. */
const NON_SECRET_TOKEN_PREFIX =
  /(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|idempotency|request|cancel|csrf|xsrf)[ _-]?$/i;
const PLACEHOLDER =
  /example|placeholder|redacted|your[_-]|x{6}|\*{3}|\.{3}|…|^[$%{[(/~]\W*[A-Za-z_]+\b|^\w+:\/\/|^arn:/i;
const CODE = /^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*[([]|^[a-z_]+(?:\.[A-Za-z_]+\d?)+$/;

const hasLetterAndDigit = (text: string) => /\d/.test(text) && /[A-Za-z]/.test(text);

function isGenerated(value: string): boolean {
  const longRun = /[A-Za-z\d]{16,}/.exec(value)?.[0];
  return isRandomLooking(value) || (longRun !== undefined && (hasLetterAndDigit(longRun) || isRandomLooking(longRun)));
}

function findNamedSecrets(text: string): Credential[] {
  const credentials: Credential[] = [];
  NAMED_VALUE.lastIndex = 0;
  for (let match = NAMED_VALUE.exec(text); match; match = NAMED_VALUE.exec(text)) {
    const name = match[1]?.toLowerCase() ?? 'bearer';
    const start = NAMED_VALUE.lastIndex;
    // In a query string the value ends at the next parameter.
    const rawValue = (match[2] as string).replace(/&\w{1,40}=.*/, '');
    NAMED_VALUE.lastIndex += rawValue.length;
    const value = rawValue.replace(/[.:)\]}*]{1,4}$/, '');
    if (PLACEHOLDER.test(rawValue) || CODE.test(value)) continue;
    if (name === 'token' && NON_SECRET_TOKEN_PREFIX.test(text.slice(Math.max(0, match.index - 16), match.index)))
      continue;
    // People choose passwords, so those are shorter and less random than keys.
    const isSecret = /^p(?:ass|wd)/.test(name)
      ? value.length >= 10 && (hasLetterAndDigit(value) || isRandomLooking(value))
      : value.length >= 16 && isGenerated(value);
    if (isSecret) credentials.push({ value, start, rule: 'named-secret' });
  }
  return credentials;
}

function findKnownFormats(text: string): Credential[] {
  const credentials = scanWithSecretlint(text).filter(({ value }) => !/^<.*>$/.test(value));
  for (const [rule, pattern, accept] of FORMATS) {
    for (const { 0: value, index: start } of text.matchAll(pattern)) {
      const isTruncated = text.startsWith('...', start + value.length) || text[start + value.length] === '…';
      if (!isTruncated && !value.endsWith('EXAMPLE') && (accept?.(value) ?? true))
        credentials.push({ value, start, rule });
    }
  }
  return credentials;
}

/**
 * Returns the credentials in `text`, in order and without overlap. Randomness alone does not qualify: normal text is
 * full of ids.
 */
export function findCredentials(text: string): Credential[] {
  const namedSecrets = findNamedSecrets(text);
  if (!mayContainKnownFormat(text)) return namedSecrets;
  // The sort is stable, so where two rules start together, the one that knows the format wins.
  const candidates = findKnownFormats(text)
    .concat(namedSecrets)
    .sort((a, b) => a.start - b.start);
  let end = 0;
  return candidates.filter(({ start, value }) => {
    if (start < end) return false;
    end = start + value.length;
    return true;
  });
}
