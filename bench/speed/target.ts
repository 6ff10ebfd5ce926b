import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempDisposableSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import {
  type OperationInput,
  type OperationName,
  type OperationOutput,
  operations,
} from '../../src/api/operations/index.js';
import { buildRequest } from '../../src/common/api-request.js';
import { openServices, type Services } from '../../src/embedded/services.js';
import type { Encoding } from '../../src/formats/batch.js';
import type { Span } from '../../src/formats/span.js';
import type { Report } from '../../src/reporting/types.js';
import { encodeOtlpSpans } from '../traffic/otlp-encoder.js';
import { createGrpcExporter, createHttpExporter, sendAll } from './exporters.js';

const CLI_PATH = join(import.meta.dirname, '../../src/cli/main.js');

/** Runs `work` with SPANLEDGER_HOME set to an empty temporary directory, so that the user's ledger is never touched. */
export async function withTemporaryHome<T>(work: () => Promise<T>): Promise<T> {
  for (const name of Object.keys(process.env)) {
    if (/^(DATABASE_URL|TEMPORAL_.*|SPANLEDGER_(URL|TOKEN))$/.test(name)) delete process.env[name];
  }
  using home = mkdtempDisposableSync(join(tmpdir(), 'spanledger-bench-'));
  chmodSync(home.path, 0o755);
  process.env.SPANLEDGER_HOME = home.path;
  return await work();
}

/** Like `withTemporaryHome`, with the embedded servers configured as for a persistent ledger (durability on). */
export const withServices = <T>(temporal: boolean, work: (services: Services) => Promise<T>): Promise<T> =>
  withTemporaryHome(async () => {
    const services = await openServices({ state: 'persistent', temporal, log: console.error });
    try {
      return await work(services);
    } finally {
      await services.close();
    }
  });

export const runCli = async (...args: string[]): Promise<string> =>
  (await promisify(execFile)(process.execPath, [CLI_PATH, ...args], { maxBuffer: 2 ** 30 })).stdout;

export const spawnCli = (...args: string[]) =>
  spawn(process.execPath, [CLI_PATH, ...args], { stdio: ['ignore', 'pipe', 'ignore'] });

export async function stopChild(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, 'exit');
}

/** The peak resident memory of a process, in MB. NaN except on Linux. */
export function readPeakMemoryMb({ pid }: ChildProcess): number {
  if (process.platform !== 'linux') return Number.NaN;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** A measurement is valid only if the report has the expected span count and total. */
export function assertReportTotals(report: Report, { spans, totalUsd }: { spans: number; totalUsd: string }): void {
  if (report.spans === spans && report.usd.total === totalUsd) return;
  throw new Error(`Expected ${spans} spans and $${totalUsd}, and got ${report.spans} and $${report.usd.total}.`);
}

async function connectTarget(services: Services, server: ReturnType<typeof spawnCli>) {
  const [readyLine] = await once(createInterface(server.stdout), 'line');
  const urls: { web: string; otlpHttp: string; otlpGrpc: string } = JSON.parse(readyLine);
  const createToken = async (role: string): Promise<string> =>
    JSON.parse(await runCli('keys', 'create', role, '--json')).token;
  const [collector, operator] = [await createToken('--collector'), await createToken('--operator')];
  const createExporter = (protocol: Encoding | 'grpc') =>
    protocol === 'grpc'
      ? createGrpcExporter(urls.otlpGrpc, collector)
      : createHttpExporter(urls.otlpHttp, protocol, { authorization: `Bearer ${collector}` });

  async function fetchAs<Name extends OperationName>(token: string, name: Name, input: OperationInput<Name>) {
    const { method, url, body } = buildRequest(operations[name], input);
    const headers = {
      authorization: `Bearer ${token}`,
      ...(body !== undefined && { 'content-type': 'application/json' }),
    };
    const response = await fetch(urls.web + url, { method, headers, body: body ?? null });
    if (!response.ok) throw new Error(`${name}: ${await response.text()}`);
    return response;
  }
  const callApi = async <Name extends OperationName>(name: Name, input: OperationInput<Name>, token = operator) =>
    (await (await fetchAs(token, name, input)).json()) as OperationOutput<Name>;

  /** Sends `spans` in batches of `spansPerRequest` and waits until they are posted. */
  async function sendAndReconcile(spans: Span[], spansPerRequest = 500): Promise<void> {
    const bodies: Buffer[] = [];
    for (let from = 0; from < spans.length; from += spansPerRequest) {
      bodies.push(encodeOtlpSpans(spans.slice(from, from + spansPerRequest), 'protobuf'));
    }
    await sendAll(createExporter('protobuf'), bodies, 2);
    await callApi('reconcile', {});
  }
  return { services, server, createExporter, callApi, sendAndReconcile };
}

export type BenchmarkTarget = Awaited<ReturnType<typeof connectTarget>>;

/** Runs `work` against a newly started `spanledger serve` on an empty ledger. */
export const withServe = <T>(work: (target: BenchmarkTarget) => Promise<T>): Promise<T> =>
  withServices(true, async (services) => {
    const server = spawnCli('serve', '--json', '--port', '0', '--otlp-http-port', '0', '--otlp-grpc-port', '0');
    try {
      return await work(await connectTarget(services, server));
    } finally {
      await stopChild(server);
    }
  });
