import { hostname } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseOidcSettings } from '../../auth/oidc-settings.js';
import { UserError } from '../../common/errors.js';
import { defineCommand, parseIntegerArgument, readTextFile } from '../command.js';
import { renderFields } from '../layout.js';
import { acquireResourceWithTimeout, waitForStopSignal } from '../lifecycle.js';
import type { LocalLedger } from '../local-ledger.js';
import { isJsonOutput, joinBlocks, printResult } from '../output.js';
import { createLocalSession, openLocalLedger } from '../session.js';

interface ServeOptions {
  host: string;
  port: number;
  otlpHttpPort: number;
  otlpGrpcPort: number;
  publicUrl?: string;
  publicOtlpUrl?: string;
  tlsCert?: string;
  tlsKey?: string;
}

function parseOriginArgument(value: string): string {
  const url = URL.parse(value);
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  throw new InvalidArgumentError('Expected an http or https URL with no path, such as https://ledger.example.com.');
}

async function loadTlsOptions({ tlsCert, tlsKey }: ServeOptions) {
  if (!tlsCert && !tlsKey) return undefined;
  if (!tlsCert || !tlsKey) throw new UserError('invalid', '--tls-cert and --tls-key must be given together.');
  const tls = { cert: await readTextFile(tlsCert), key: await readTextFile(tlsKey) };
  try {
    (await import('node:tls')).createSecureContext(tls);
  } catch (cause) {
    throw new UserError(
      'invalid',
      `${tlsCert} and ${tlsKey} are not a PEM certificate and its key: ${(cause as Error).message}`,
    );
  }
  return tls;
}

function parsePortArgument(value: string): number {
  const port = parseIntegerArgument(value);
  if (port > 65_535) throw new InvalidArgumentError('Expected a port of at most 65535.');
  return port;
}

/** Rejects an empty host, as produced by an unset shell variable, because Node would listen on every interface. */
function parseHostArgument(value: string): string {
  const host = value.trim().replace(/^\[(.*)\]$/, '$1');
  if (host === '') throw new InvalidArgumentError('Name an address, such as 127.0.0.1 or 0.0.0.0.');
  return host;
}

async function hasKeys(ledger: LocalLedger): Promise<boolean> {
  const { call } = await createLocalSession(ledger);
  return (await call('listKeys', { includeRevoked: true, limit: 1 })).items.length > 0;
}

/** Shell commands that can be pasted unchanged. */
const getSetupCommands = (otlpHttp: string): string[] => [
  'spanledger keys create --principal my-team --send-only   # prints KEY',
  `export OTEL_EXPORTER_OTLP_ENDPOINT=${otlpHttp.replace(/0\.0\.0\.0|\[::\]/, hostname())}`,
  'export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf',
  'export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20KEY"',
  'export OTEL_TRACES_SAMPLER=always_on',
  'export OTEL_METRICS_EXPORTER=none',
];

async function runServe(options: ServeOptions): Promise<void> {
  const tls = await loadTlsOptions(options);
  const oidc = parseOidcSettings(process.env);
  const logger = (await import('../../common/logger.js')).createLogger();
  const [ledger, { startServer }] = await Promise.all([
    openLocalLedger('serve', { temporal: true, log: (line) => logger.warn(line) }),
    import('../../server/serve.js'),
  ]);
  const { services, db } = ledger;
  const needsFirstKey = !(await hasKeys(ledger));
  const { web, otlpHttp, otlpGrpc, temporalUi } = await acquireResourceWithTimeout(
    () => startServer({ ...options, tls, oidc, services, db, logger, schedules: true }),
    (runningServer) => runningServer.close().then(() => logger.info('Stopped')),
  );
  const stopped = waitForStopSignal();
  const addresses = { web, otlpHttp, otlpGrpc, temporalUi: temporalUi ?? null };
  logger.info(addresses, 'Ready');
  if (needsFirstKey && isJsonOutput())
    logger.info({ steps: getSetupCommands(otlpHttp) }, 'No key exists yet: create one to send spans');
  await printResult(addresses, () =>
    joinBlocks(
      'Spanledger is ready. Ctrl-C stops it.',
      renderFields([
        ['Portal and API', web],
        ['OTLP over HTTP', otlpHttp],
        ['OTLP over gRPC', otlpGrpc],
        ['Temporal UI', temporalUi],
      ]),
      needsFirstKey && 'No key exists yet. Create one for each team, and give its agents these settings:',
      needsFirstKey && getSetupCommands(otlpHttp).map((line) => `  ${line}`),
      needsFirstKey && 'To sign in to the portal, create a key with `spanledger keys create --operator`.',
    ),
  );
  await stopped;
  logger.info('Stopping');
}

export function addServeCommand(program: Command): void {
  defineCommand(program, 'serve', 'Run the receivers, API, portal, worker and schedules. Port 0 picks a free one.', [
    'serve',
    'serve --host 0.0.0.0',
    'serve --port 0 --otlp-http-port 0 --otlp-grpc-port 0 --json',
  ])
    .option('--host <address>', 'the address to listen on', parseHostArgument, '127.0.0.1')
    .option('--port <port>', 'the port for the API, portal, health checks and metrics', parsePortArgument, 8480)
    .option('--otlp-http-port <port>', 'the port for OTLP over HTTP', parsePortArgument, 4318)
    .option('--otlp-grpc-port <port>', 'the port for OTLP over gRPC', parsePortArgument, 4317)
    .addOption(
      new Option('--public-url <url>', 'the URL at which people reach the portal')
        .env('SPANLEDGER_PUBLIC_URL')
        .argParser(parseOriginArgument),
    )
    .addOption(
      new Option('--public-otlp-url <url>', 'the URL at which agents reach OTLP over HTTP')
        .env('SPANLEDGER_PUBLIC_OTLP_URL')
        .argParser(parseOriginArgument),
    )
    .addOption(
      new Option('--tls-cert <file>', 'serve every port over TLS, with this PEM certificate chain').env(
        'SPANLEDGER_TLS_CERT',
      ),
    )
    .addOption(new Option('--tls-key <file>', "the certificate's PEM private key").env('SPANLEDGER_TLS_KEY'))
    .action((options: ServeOptions) => runServe(options));
}
