// Builds dist/: the compiled source, the workflow bundle and the portal. Does nothing if no input has changed.
// Everything is built in a staging directory and then moved in file by file, so a running test never sees a half-written file.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));

const SOURCE_DIRECTORIES = ['src', 'migrations', 'bench', 'scripts'];
const INPUT_HASH_FILE = 'dist/.inputs';
const { bin } = JSON.parse(fs.readFileSync('package.json', 'utf8'));

/** Paths, relative to the directory, of the files under it. Hidden files and directories are left out. */
function listFiles(directory) {
  if (!fs.existsSync(directory)) return [];
  return fs
    .readdirSync(directory, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith('.') && name !== 'node_modules')
    .flatMap((entry) =>
      entry.isDirectory() ? listFiles(join(directory, entry.name)).map((file) => join(entry.name, file)) : [entry.name],
    );
}

function hashInputs() {
  const sources = SOURCE_DIRECTORIES.flatMap((directory) => listFiles(directory).map((file) => join(directory, file)));
  const hash = createHash('sha256');
  for (const file of [...sources.sort(), 'package.json', 'package-lock.json', 'tsconfig.json'].filter(fs.existsSync)) {
    hash.update(`\0${file}\0`).update(fs.readFileSync(file));
  }
  return hash.digest('hex');
}

/** Returns whether tsc reported no errors. Like tsc itself, the build writes its output either way. */
function compile(stagingDirectory) {
  const manifest = createRequire(import.meta.url).resolve('typescript/package.json');
  const tsc = join(dirname(manifest), JSON.parse(fs.readFileSync(manifest, 'utf8')).bin.tsc);
  // Standard output stays clean for `npm pack --json` and `npm start -- --json`.
  const { status } = spawnSync(process.execPath, [tsc, '--outDir', stagingDirectory], { stdio: ['ignore', 2, 2] });
  if (!fs.existsSync(join(stagingDirectory, 'src'))) throw new Error('tsc wrote nothing');
  const main = join(stagingDirectory, relative('dist', bin.spanledger));
  fs.chmodSync(main, 0o755);
  return status === 0;
}

/** Data files are read from beside the code that uses them. */
function copyData(stagingDirectory) {
  for (const file of listFiles('src').filter((file) => !file.startsWith('portal/') && !/\.(ts|md)$/.test(file))) {
    fs.cpSync(join('src', file), join(stagingDirectory, 'src', file));
  }
}

async function bundleWorkflows(stagingDirectory) {
  const workflowsPath = join(stagingDirectory, 'src/workflows/index.js');
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const workflowInterceptorModules = [join(stagingDirectory, 'src/workflows/interceptors.js')];
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules,
    logger: new DefaultLogger('WARN'),
  });
  fs.writeFileSync(join(stagingDirectory, 'workflow-bundle.js'), code);
}

async function buildPortal(stagingDirectory) {
  const configFile = resolve('src/portal/vite.config.ts');
  const { build } = await import('vite');
  const outDir = join(stagingDirectory, 'portal');
  await build({ configFile, root: dirname(configFile), logLevel: 'warn', build: { outDir, emptyOutDir: true } });
}

function publish(stagingDirectory) {
  const built = new Set(listFiles(stagingDirectory));
  for (const file of built) {
    fs.mkdirSync(dirname(join('dist', file)), { recursive: true });
    fs.renameSync(join(stagingDirectory, file), join('dist', file));
  }
  for (const file of listFiles('dist')) if (!built.has(file)) fs.rmSync(join('dist', file), { force: true });
}

const inputHash = hashInputs();
if (!fs.existsSync(INPUT_HASH_FILE) || fs.readFileSync(INPUT_HASH_FILE, 'utf8') !== inputHash) {
  console.error('Building Spanledger...');
  fs.mkdirSync('dist', { recursive: true });
  const stagingDirectory = fs.mkdtempSync(resolve('dist/.stage-'));
  try {
    const hasNoTypeErrors = compile(stagingDirectory);
    copyData(stagingDirectory);
    await bundleWorkflows(stagingDirectory);
    await buildPortal(stagingDirectory);
    fs.rmSync(INPUT_HASH_FILE, { force: true });
    publish(stagingDirectory);
    if (!hasNoTypeErrors) throw new Error('tsc found errors');
    fs.writeFileSync(INPUT_HASH_FILE, inputHash);
  } catch (error) {
    console.error(`The build failed: ${error.message}`);
    process.exitCode = 1;
  } finally {
    fs.rmSync(stagingDirectory, { recursive: true, force: true });
  }
}
