import { once } from 'node:events';
import { clearProgress } from './progress.js';
import { sanitizeText } from './text.js';

let jsonOutput = false;

export function useJsonOutput(): void {
  jsonOutput = true;
}

export const isJsonOutput = (): boolean => jsonOutput;

/** Writes to standard output, with backpressure. */
export async function writeStdout(text: string | Uint8Array): Promise<void> {
  clearProgress();
  // After a failed write, the stream's error handler exits the process, so this never resolves.
  if (!process.stdout.write(text)) await once(process.stdout, 'drain').catch(() => new Promise(() => {}));
}

/** Streams a download, such as a CSV file, to standard output. */
export async function streamToStdout(body: string | AsyncIterable<string>): Promise<void> {
  for await (const chunk of typeof body === 'string' ? [body] : body) await writeStdout(chunk);
}

export const flushOutput = (): Promise<unknown> =>
  Promise.all([process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))));

/** Prints one line on standard error: progress, a warning or an error. */
export function printDiagnostic(line: string): void {
  clearProgress();
  process.stderr.write(`${sanitizeText(line)}\n`);
}

/** Arbitrarily nested lines. `false` and `undefined` are omitted, so a view can write `condition && line`. */
export type Lines = string | false | undefined | readonly Lines[];

const flattenLines = (lines: Lines): string[] =>
  typeof lines === 'string' ? [lines] : lines ? lines.flatMap(flattenLines) : [];

/** Separates blocks with an empty line, omitting empty blocks. */
export const joinBlocks = (...parts: Lines[]): Lines =>
  parts
    .map(flattenLines)
    .filter((lines) => lines.length > 0)
    .map((lines, index) => (index === 0 ? lines : ['', lines]));

export const printLines = (lines: Lines): Promise<void> => writeStdout(`${flattenLines(lines).join('\n')}\n`);

/** Returns a deep copy with terminal control characters and line breaks removed from every string. */
export function sanitizeStrings<T>(value: T): T {
  if (typeof value === 'string') return sanitizeText(value) as T;
  if (Array.isArray(value)) return value.map(sanitizeStrings) as T;
  if (value === null || typeof value !== 'object' || value instanceof Date) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [sanitizeText(key), sanitizeStrings(item)]),
  ) as T;
}

/** Prints a command's result: one line of JSON under `--json`, and otherwise the output of `render`. */
export function printResult<T>(result: T, render: (result: T) => Lines): Promise<void> {
  return jsonOutput ? writeStdout(`${JSON.stringify(result)}\n`) : printLines(render(sanitizeStrings(result)));
}

/** For narration that accompanies a result, and is not part of its JSON. */
export const printUnlessJson = async (lines: Lines): Promise<void> => (jsonOutput ? undefined : printLines(lines));
