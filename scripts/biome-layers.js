// Biome rules for the layout in docs/architecture.md. One ordered list replaces an override for each directory.
import { ast, defineRule, registerDiagnostic } from '@biomejs/runtime/plugin';

/** The directories of src/. Each may import only those before it. */
const LAYERS =
  `common database settings formats content dialects calls pricing baselines attribution gate principals auth
  notifications traces ledger cases reconciliation ingest sources reporting billing check workflows activities workers api
  server embedded demo cli`.split(/\s+/);

/** These run outside the server's process: the directories that each may import at run time. Types are unrestricted. */
const ISOLATED = { workflows: [], portal: ['common'], sdk: [] };

/** In these directories, only repositories and services may reach the database. */
const DOMAINS = LAYERS.slice(0, LAYERS.indexOf('billing') + 1).filter((layer) => layer !== 'database');

const REPOSITORY = /[-/]repository\.[jt]s$/;
const SERVICE = /[-/]service\.[jt]s$/;
const IO_PACKAGE = /^(pg|kysely|@temporalio)(\/|$)/;
const QUERY_BUILDER = /^(selectFrom|selectNoFrom|insertInto|updateTable|deleteFrom|mergeInto)$/;

const getSourcePath = ({ filePath }) => filePath.slice(filePath.lastIndexOf('src/') + 'src/'.length);
const getLayer = (path) => path.split('/')[0];

function resolveImport(path, specifier) {
  const segments = path.split('/').slice(0, -1);
  for (const segment of specifier.split('/')) {
    if (segment === '..' && segments.length > 0) segments.pop();
    else if (segment !== '.') segments.push(segment);
  }
  return segments.join('/');
}

function findImportViolation(path, specifier, isTypeOnly) {
  const layer = getLayer(path);
  if (!LAYERS.includes(layer) && !ISOLATED[layer]) return `src/${layer} is not in LAYERS in scripts/biome-layers.js.`;

  const target = specifier.startsWith('.') ? resolveImport(path, specifier) : undefined;
  const targetLayer = target && getLayer(target);
  const isPure = DOMAINS.includes(layer) && !REPOSITORY.test(path) && !SERVICE.test(path);
  const isIo = target
    ? targetLayer === 'database' || REPOSITORY.test(target) || SERVICE.test(target)
    : IO_PACKAGE.test(specifier);
  if (isPure && isIo) return `Only a *-repository.ts or *-service.ts file in src/${layer} may import ${specifier}.`;

  if (!target || targetLayer === layer) return undefined;
  const isAllowed = ISOLATED[layer]
    ? isTypeOnly || ISOLATED[layer].includes(targetLayer)
    : targetLayer !== 'portal' && LAYERS.indexOf(targetLayer) < LAYERS.indexOf(layer);
  return isAllowed ? undefined : `src/${layer} must not import src/${targetLayer}.`;
}

export const useLayerOrder = defineRule({
  query: ast('JS_MODULE_SOURCE', 'JS_IMPORT_CALL_EXPRESSION'),
  run(node, context) {
    const specifier = /'(.+)'/.exec(node.text)?.[1];
    const isTypeOnly = Boolean(node.parent.typeToken);
    const violation = specifier && findImportViolation(getSourcePath(context), specifier, isTypeOnly);
    if (violation) registerDiagnostic(node, 'error', violation);
  },
});

export const noSqlOutsideRepository = defineRule({
  query: ast('JS_STATIC_MEMBER_EXPRESSION', 'JS_TEMPLATE_EXPRESSION'),
  run(node, context) {
    if (node.tag?.text !== 'sql' && !QUERY_BUILDER.test(node.member?.text)) return;
    const path = getSourcePath(context);
    if (getLayer(path) === 'database' || REPOSITORY.test(path)) return;
    registerDiagnostic(node, 'error', 'SQL belongs in a *-repository.ts file.');
  },
});
