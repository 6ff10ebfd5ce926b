// Installs Spanledger outside the checkout, as a user would, and runs it there.
//   node dist/scripts/check-package.js          from `npm pack`
//   node dist/scripts/check-package.js --git    from this checkout's last commit, by git URL
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const TIMEOUT_MS = 600_000;
const repositoryRoot = join(import.meta.dirname, '../..');
const projectDirectory = mkdtempSync(join(tmpdir(), 'package-check-'));
const cliPath = join(projectDirectory, 'node_modules/.bin/spanledger');

const inheritedEnv = Object.entries(process.env).filter(
  ([name]) => !/^(DATABASE_URL$|TEMPORAL_|SPANLEDGER_(URL|TOKEN)$)/.test(name),
);
const env = { ...Object.fromEntries(inheritedEnv), SPANLEDGER_HOME: join(projectDirectory, 'home') };

function runProgram(program: string, args: string[], cwd = projectDirectory): string {
  console.log(`$ ${program} ${args.join(' ')}`);
  return execFileSync(program, args, { cwd, env, encoding: 'utf8', timeout: TIMEOUT_MS, stdio: ['ignore', 'pipe', 2] });
}

function installPackage(): void {
  let source = `git+${pathToFileURL(repositoryRoot)}`;
  if (!process.argv.includes('--git')) {
    runProgram('npm', ['pack', '--silent', '--pack-destination', projectDirectory], repositoryRoot);
    source = `./${readdirSync(projectDirectory)[0]}`;
  }
  writeFileSync(join(projectDirectory, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  runProgram('npm', ['install', '--no-audit', '--no-fund', source]);
}

function checkSdk(): void {
  const source = "import * as sdk from 'spanledger/sdk';\nconsole.log(Object.keys(sdk).length);\n";
  writeFileSync(join(projectDirectory, 'agent.ts'), source);
  const types = ['--types', 'node', '--typeRoots', join(repositoryRoot, 'node_modules/@types')];
  runProgram(join(repositoryRoot, 'node_modules/.bin/tsc'), ['--strict', '--module', 'nodenext', ...types, 'agent.ts']);
  assert.ok(Number(runProgram(process.execPath, ['agent.js'])) > 0, 'spanledger/sdk exports nothing');
}

function checkReconcile(): void {
  const createAttribute = (key: string, value: string | number) => ({
    key,
    value: typeof value === 'string' ? { stringValue: value } : { intValue: value },
  });
  const span = {
    traceId: '1'.repeat(32),
    spanId: '2'.repeat(16),
    name: 'chat gpt-4o',
    startTimeUnixNano: '1793700000000000000',
    endTimeUnixNano: '1793700001000000000',
    attributes: [
      createAttribute('gen_ai.operation.name', 'chat'),
      createAttribute('gen_ai.provider.name', 'openai'),
      createAttribute('gen_ai.request.model', 'gpt-4o'),
      createAttribute('gen_ai.usage.input_tokens', 1000),
      createAttribute('gen_ai.usage.output_tokens', 100),
    ],
  };
  const resource = { attributes: [createAttribute('service.name', 'writer')] };
  const request = { resourceSpans: [{ resource, scopeSpans: [{ spans: [span] }] }] };
  writeFileSync(join(projectDirectory, 'trace.json'), JSON.stringify(request));
  const report = JSON.parse(runProgram(cliPath, ['reconcile', 'trace.json', '--json']));
  assert.deepEqual([report.calls, Number(report.usd.total)], [1, 0.0035]);
}

async function fetchText(url: URL): Promise<{ type: string; body: string }> {
  const response = await fetch(url, { headers: { accept: 'text/html,*/*' } });
  assert.equal(response.status, 200, `${url} returned status ${response.status}`);
  return { type: response.headers.get('content-type') ?? '', body: await response.text() };
}

async function checkServe(): Promise<void> {
  const args = ['serve', '--json', '--port', '0', '--otlp-http-port', '0', '--otlp-grpc-port', '0'];
  console.log(`$ ${cliPath} ${args.join(' ')}`);
  const serve = spawn(cliPath, args, {
    cwd: projectDirectory,
    env,
    timeout: TIMEOUT_MS,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(serve, 'exit');
  try {
    const { value: line } = await createInterface(serve.stdout)[Symbol.asyncIterator]().next();
    assert.ok(line, 'serve ended before it was ready');
    const web = new URL(JSON.parse(line).web);
    const script = /<script[^>]+src="([^"]+)"/.exec((await fetchText(web)).body)?.[1];
    assert.ok(script, 'the portal page loads no script');
    assert.match((await fetchText(new URL(script, web))).type, /javascript/);
  } finally {
    serve.kill('SIGTERM');
    await exited;
  }
}

try {
  installPackage();
  checkSdk();
  assert.match(runProgram(cliPath, ['demo']), /\$\d/, 'the demo printed no amount');
  checkReconcile();
  await checkServe();
  console.log('The installed package works.');
} finally {
  rmSync(projectDirectory, { recursive: true, force: true });
}
