/** One row of the results table. `met` is absent if there is no target, or no peer to compare with. */
export interface ResultRow {
  workload: string;
  measured: string;
  target?: string;
  met?: boolean | undefined;
}

export async function measureSeconds(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

/** Runs `work` `runCount` times and returns the `quantile` (0 to 1) of the durations, in seconds. */
export async function measurePercentile(
  quantile: number,
  runCount: number,
  work: (run: number) => Promise<unknown>,
): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < runCount; run++) times.push(await measureSeconds(() => work(run)));
  return times.sort((a, b) => a - b)[Math.ceil(quantile * runCount) - 1] as number;
}

export const formatInteger = (value: number): string => Math.round(value).toLocaleString('en-US');

export const formatSeconds = (elapsedSeconds: number): string =>
  elapsedSeconds < 1 ? `${formatInteger(elapsedSeconds * 1000)} ms` : `${elapsedSeconds.toFixed(1)} s`;

export const createLatencyRow = (workload: string, elapsedSeconds: number, limitSeconds: number): ResultRow => ({
  workload,
  measured: formatSeconds(elapsedSeconds),
  target: `under ${formatSeconds(limitSeconds).replace('.0', '')}`,
  met: elapsedSeconds < limitSeconds,
});

export function formatMarkdownTable(rows: readonly ResultRow[]): string {
  const formatStatus = ({ met }: ResultRow) => (met === undefined ? '' : met ? 'met' : 'MISSED');
  const header = ['Work', 'Measured', 'Target', ''];
  const body = rows.map((row) => [row.workload, row.measured, row.target ?? '', formatStatus(row)]);
  const widths = header.map((_, column) => Math.max(...[header, ...body].map((cells) => cells[column]?.length ?? 0)));
  return [header, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}
