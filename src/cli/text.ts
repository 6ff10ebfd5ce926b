import { styleText } from 'node:util';

const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

export const sanitizeText = (text: string): string => text.replace(/[\t\r\n]+/g, ' ').replace(UNPRINTABLE, '\uFFFD');

const hasColors = process.stdout.isTTY && process.stdout.hasColors();
const createStyle = (format: Parameters<typeof styleText>[0]) => (text: string) =>
  hasColors ? styleText(format, text) : text;

export const bold = createStyle('bold');
export const dim = createStyle('dim');
export const green = createStyle('green');
export const yellow = createStyle('yellow');
export const red = createStyle('red');
export const cyan = createStyle('cyan');

export const formatList = (items: string[]): string => new Intl.ListFormat('en-US').format(items);

/** Formats a time as `2026-11-03 14:05 UTC`. */
export const formatTimestamp = (time: string | number | Date): string =>
  `${new Date(time).toISOString().slice(0, 16).replace('T', ' ')} UTC`;

/** Formats an identifier such as `cross_principal_anomaly` with spaces. */
export const formatIdentifier = (code: string): string => code.replace(/[_-]/g, ' ');

/** Quotes `word` as one shell argument. */
export const quoteShellArgument = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** Formats a command to copy and run. Pass user-supplied text through `quoteShellArgument` first. */
export const formatCommand = (line: string): string => cyan(`spanledger ${line}`);
