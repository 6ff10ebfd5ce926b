import type { z } from 'zod';
import { ALL_PRINCIPALS, type Grant } from '../auth/scope.js';
import type { Route } from '../common/api-request.js';
import { UserError } from '../common/errors.js';
import type { Db } from '../database/connection.js';
import { isSamePayer } from '../principals/organisation-repository.js';
import type { TemporalContext } from '../workers/connection.js';
import { recordAction, summarizeRequest } from './audit.js';
import { parseInput } from './input.js';

/** The authenticated caller. `actor` is the name that the audit trail records. */
export type Caller = Grant & {
  actor: string;
  /** A stable id: `key:K1`, or a person's issuer and subject. Absent with direct database access. */
  subject?: string;
  /** The client's IP address. */
  address?: string;
  /** Every role of a person who signed in through the provider. */
  grants?: Grant[];
};

/** A caller with direct database access is the operator. */
export const LOCAL_OPERATOR: Caller = { role: 'operator', principal: ALL_PRINCIPALS, actor: 'operator' };

export interface OperationContext {
  db: Db;
  caller: Caller;
  /**
   * Connects to Temporal on first use. Import `src/workers` inside `run`, so that a read never loads the Temporal
   * client.
   */
  getTemporalContext(): Promise<TemporalContext>;
  temporalUiUrl?: string | undefined;
  getPublicUrl?: (() => string | undefined) | undefined;
  /** Returns the base URL of the OTLP/HTTP receiver. */
  getOtlpUrl?: (() => string | undefined) | undefined;
}

/** A streamed file. Validate before returning it: the status code is sent with the first chunk. */
export interface Download {
  filename: string;
  contentType: string;
  body: string | AsyncIterable<string>;
}

/** An action available to a principal or the operator through HTTP, the CLI and the portal. */
export interface Operation<Input extends z.ZodObject = z.ZodObject, Output = unknown> extends Route {
  summary: string;
  /**
   * The operator may call every operation. With `principal`, `run` must restrict itself to the caller's scope: see
   * `resolvePrincipalScope`. `viewer` also admits a viewer of all principals. A viewer may call only GET operations.
   */
  access: 'principal' | 'viewer' | 'operator';
  /** Path parameters, with the query (GET, DELETE) or the body. Numbers and booleans need no coercion. */
  input: Input;
  /** The schema of the JSON response, or the media types of a download. */
  output: z.ZodType | readonly string[];
  /** An `Idempotency-Key` header fills the input's `id`. */
  idempotent?: boolean;
  /** A POST that changes nothing, and so is not audited. */
  readOnly?: boolean;
  run(context: OperationContext, input: z.output<Input>): Promise<Output>;
}

export const defineOperation = <Input extends z.ZodObject, Output extends z.ZodType>(
  definition: Operation<Input, NoInfer<z.output<Output>>> & { output: Output },
): Operation<Input, z.output<Output>> => definition;

export const defineDownload = <Input extends z.ZodObject>(
  definition: Operation<Input, Download> & { output: readonly string[] },
): Operation<Input, Download> => definition;

export const isDownload = (
  operation: Operation,
): operation is Operation<z.ZodObject, Download> & { output: string[] } => Array.isArray(operation.output);

export function requireAccess({ access, method }: Operation, caller: Caller): void {
  if (caller.role === 'operator') return;
  if (caller.role === 'viewer' && method !== 'GET') throw new UserError('forbidden', 'A viewer can only read.');
  if (access === 'operator') throw new UserError('forbidden', 'Only an operator can do this.');
  if (access === 'viewer' && caller.principal !== ALL_PRINCIPALS) {
    throw new UserError('forbidden', 'Only an operator, or a viewer of all principals, can see this.');
  }
}

/** A caller may act under any name that was renamed to or merged with its own, by requesting that name. */
async function resolveMergedCaller(
  { db, caller }: OperationContext,
  input: { as?: unknown; principal?: unknown },
): Promise<Caller> {
  const requested = input.as ?? input.principal;
  if (caller.principal === ALL_PRINCIPALS || typeof requested !== 'string' || requested === caller.principal)
    return caller;
  return (await isSamePayer(db, caller.principal, requested))
    ? ({ ...caller, principal: requested } as Caller)
    : caller;
}

/** Authorizes the caller, validates `input` and runs the operation. Every interface goes through this function. */
export async function executeOperation<Input extends z.ZodObject, Output>(
  operation: Operation<Input, Output>,
  context: OperationContext,
  input: unknown,
): Promise<Output> {
  requireAccess(operation, context.caller);
  const parsedInput = parseInput(operation.input, input);
  const output = await operation.run(
    { ...context, caller: await resolveMergedCaller(context, parsedInput) },
    parsedInput,
  );
  if (operation.method !== 'GET' && !operation.readOnly) {
    await recordAction(
      context.db,
      context.caller,
      `${operation.method} ${operation.path}`,
      summarizeRequest(operation, parsedInput, output),
    );
  }
  return output;
}

/**
 * Converts the caller's scope and `requestedPrincipal` to a query filter. It is undefined, which filters nothing, only
 * if the scope is `ALL_PRINCIPALS`.
 */
export function resolvePrincipalScope(caller: Caller, requestedPrincipal: string): string;
export function resolvePrincipalScope(caller: Caller, requestedPrincipal?: string): string | undefined;
export function resolvePrincipalScope(caller: Caller, requestedPrincipal?: string): string | undefined {
  if (caller.principal === ALL_PRINCIPALS) return requestedPrincipal;
  if (requestedPrincipal === undefined || requestedPrincipal === caller.principal) return caller.principal;
  throw new UserError('forbidden', `Your access is limited to ${caller.principal}.`);
}

/** Like `resolvePrincipalScope`, but throws if the operator names no principal. */
export function requirePrincipalScope(caller: Caller, requestedPrincipal?: string): string {
  const principal = resolvePrincipalScope(caller, requestedPrincipal);
  if (principal === undefined) throw new UserError('invalid', 'Name the principal on whose behalf you do this.');
  return principal;
}
