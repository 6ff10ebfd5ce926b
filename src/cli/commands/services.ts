import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Command } from 'commander';
import { UserError } from '../../common/errors.js';
import type { Services } from '../../embedded/services.js';
import { defineCommand } from '../command.js';
import { renderFields, wrapText } from '../layout.js';
import { acquireResourceWithTimeout, waitForStopSignal } from '../lifecycle.js';
import { joinBlocks, printResult } from '../output.js';
import { openLocalLedger, requireLocalMode } from '../session.js';

const POSTGRES_TOOLS = new Map<string, 'psql' | 'pgDump' | 'pgRestore'>([
  ['psql', 'psql'],
  ['pg_dump', 'pgDump'],
  ['pg_restore', 'pgRestore'],
]);

/** The password is passed in the environment rather than in arguments, which other users can read. */
async function buildToolEnvironment({ databaseUrl, temporal }: Services): Promise<NodeJS.ProcessEnv> {
  const { default: pg } = await import('pg');
  const { host, port, user, password, database } = new pg.Client(databaseUrl);
  const sslMode = /[?&]sslmode=([\w-]+)/.exec(databaseUrl)?.[1];
  return {
    PGHOST: host,
    PGPORT: String(port),
    PGUSER: user,
    PGDATABASE: database,
    ...(password && { PGPASSWORD: password }),
    ...(sslMode && { PGSSLMODE: sslMode }),
    ...(temporal && { TEMPORAL_ADDRESS: temporal.connectionOptions.address, TEMPORAL_NAMESPACE: temporal.namespace }),
  };
}

async function printServices({ keep = false }: { keep?: boolean }): Promise<void> {
  const { services, connectTemporal } = await openLocalLedger('services', { temporal: true });
  const { PGUSER, PGHOST, PGPORT, PGDATABASE } = await buildToolEnvironment(services);
  const { home, embedded, temporal } = services;
  const anyEmbedded = embedded.postgres || embedded.temporal;
  const serviceInfo = {
    home: anyEmbedded ? home : undefined,
    embedded,
    postgres: `postgresql://${PGUSER}@${PGHOST}:${PGPORT}/${PGDATABASE}`,
    temporal: temporal?.connectionOptions.address,
    namespace: temporal?.namespace,
    temporalUi: temporal?.uiUrl,
    taskQueue: (await connectTemporal()).taskQueue,
    programs: await services.findPrograms(),
  };
  const stopped = keep && waitForStopSignal();
  const lifetimeNote = keep
    ? 'They run until Ctrl-C.'
    : 'Embedded servers run only while a command uses them. Add --keep to keep them running.';
  await printResult(serviceInfo, (result) =>
    joinBlocks(
      renderFields([
        ['Home', result.home],
        ['Postgres', result.postgres],
        ['Temporal', result.temporal],
        ['Namespace', result.namespace],
        ['Temporal UI', result.temporalUi],
        ['Task queue', result.taskQueue],
        ['temporal', result.programs.temporal],
        ...[...POSTGRES_TOOLS].map(([name, key]) => [name, result.programs[key]] as const),
      ]),
      wrapText(`${anyEmbedded ? lifetimeNote : ''} \`spanledger services run -- TOOL\` runs a tool against them.`),
    ),
  );
  await stopped;
}

async function runTool(name: string, args: string[]): Promise<void> {
  requireLocalMode('services run');
  const { acquireServices } = await import('../local-ledger.js');
  // Skip migrations, so that a backup can be restored into a new home.
  const services = await acquireServices({ temporal: !POSTGRES_TOOLS.has(name) });
  const key = name === 'temporal' ? name : POSTGRES_TOOLS.get(name);
  const program = (key && (await services.findPrograms())[key]) || name;
  const env = { ...process.env, ...(await buildToolEnvironment(services)) };
  const { ended: exited } = await acquireResourceWithTimeout(
    async () => {
      const child = spawn(program, args, { env, stdio: 'inherit' });
      return { child, ended: once(child, 'exit') };
    },
    async (tool) => tool.child.kill() && tool.ended,
  );
  // In a terminal the tool also receives SIGINT, and psql uses it to cancel a query rather than to exit.
  if (process.stdin.isTTY) process.removeAllListeners('SIGINT').on('SIGINT', () => {});
  const [code] = await exited.catch((error: NodeJS.ErrnoException) => {
    throw new UserError(
      'invalid',
      `Cannot run ${name}: ${error.code === 'ENOENT' ? 'command not found' : error.message}`,
    );
  });
  process.exitCode = code ?? 1;
}

export function addServicesCommand(program: Command): void {
  const services = defineCommand(
    program,
    'services',
    'Show the addresses of Postgres and Temporal, and the paths of their tools',
    ['services', 'services --keep', 'services run -- psql'],
  )
    .option('--keep', 'keep the embedded servers running, to use the Temporal UI')
    .action(printServices);

  defineCommand(
    services,
    'run <tool> [arguments...]',
    'Run a tool against the services. It receives their addresses and the password in PG* and TEMPORAL_* variables.',
    [
      'services run -- pg_dump --format=custom --file=ledger.dump',
      'services run -- pg_restore --no-owner --no-privileges --dbname=spanledger ledger.dump',
      'services run -- temporal workflow list',
    ],
  ).action(runTool);
}
