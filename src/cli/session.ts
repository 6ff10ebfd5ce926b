import type { OperationInput, OperationName, OperationOutput } from '../api/operations/index.js';
import { UserError } from '../common/errors.js';
import type { LedgerOptions, LocalLedger } from './local-ledger.js';

/** Calls operations on one ledger: a local one as its operator, or a server's with a key. */
export interface LedgerSession {
  call<Name extends OperationName>(name: Name, input: OperationInput<Name>): Promise<OperationOutput<Name>>;
  /** Undefined for a remote session. */
  ledger?: LocalLedger;
}

export const getServerUrl = (): string | undefined => process.env.SPANLEDGER_URL?.trim() || undefined;

/**
 * The session is closed when the command exits. Temporal and a worker start when an operation first needs them. Set
 * `temporal` if one certainly will, so that Temporal starts in parallel with Postgres.
 */
export async function openSession({ temporal = false } = {}): Promise<LedgerSession> {
  const url = getServerUrl();
  if (url) return (await import('./remote-session.js')).createRemoteSession(url, process.env.SPANLEDGER_TOKEN?.trim());
  const { openLedger } = await import('./local-ledger.js');
  return createLocalSession(await openLedger({ temporal }));
}

/**
 * For commands that the API cannot serve. Throws if SPANLEDGER_URL is set, because the command would otherwise act on a
 * different ledger than the user intends.
 */
export function requireLocalMode(commandName: string): void {
  if (!getServerUrl()) return;
  throw new UserError(
    'invalid',
    `\`${commandName}\` needs direct database access, not the API. Unset SPANLEDGER_URL to run it.`,
  );
}

export async function openLocalLedger(commandName: string, options: LedgerOptions): Promise<LocalLedger> {
  requireLocalMode(commandName);
  return (await import('./local-ledger.js')).openLedger(options);
}

export async function createLocalSession(ledger: LocalLedger): Promise<LedgerSession> {
  const [{ LOCAL_OPERATOR, executeOperation }, { operations }] = await Promise.all([
    import('../api/operation.js'),
    import('../api/operations/index.js'),
  ]);
  const context = { db: ledger.db, caller: LOCAL_OPERATOR, getTemporalContext: ledger.ensureWorker };
  const call = (name: OperationName, input: unknown) => {
    const definition: Parameters<typeof executeOperation>[0] = operations[name];
    return executeOperation(definition, context, input);
  };
  return { ledger, call: call as LedgerSession['call'] };
}

/** Opens a session and calls one operation. */
export const runOperation: LedgerSession['call'] = (name, input) => openSession().then(({ call }) => call(name, input));

/** Returns the session's principal, or undefined for the operator. */
export const getViewer = async ({ call }: LedgerSession): Promise<string | undefined> =>
  (await call('getMe', {})).principal;

export const MAX_PAGE_SIZE = 1000;

export type PageFetcher<Item> = (paging: {
  limit: number;
  cursor: string | undefined;
}) => Promise<{ items: Item[]; next?: string | undefined }>;

/** Follows a list's cursors to the end, or until `maxItems` items are fetched. */
export async function fetchAllPages<Item>(fetchPage: PageFetcher<Item>, maxItems = Infinity): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const result = await fetchPage({ limit: Math.min(MAX_PAGE_SIZE, maxItems - items.length), cursor });
    items.push(...result.items);
    cursor = result.next;
  } while (cursor && items.length < maxItems);
  return items;
}
