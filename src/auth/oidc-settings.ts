import { UserError } from '../common/errors.js';

export interface OidcSettings {
  issuer: URL;
  clientId: string;
  clientSecret: string | undefined;
  /** Undefined requests the usual scopes that the provider supports. */
  scopes: string | undefined;
  groupsClaim: string;
  /** How long a user's groups are trusted before the provider is asked again. */
  recheckSeconds: number;
}

const DEFAULT_RECHECK_SECONDS = 900;
const MAX_RECHECK_SECONDS = 12 * 3600;
const LOOPBACK_HOSTS = ['127.0.0.1', '[::1]', 'localhost'];

/** Returns undefined if SPANLEDGER_OIDC_ISSUER is not set. */
export function parseOidcSettings(env: NodeJS.ProcessEnv): OidcSettings | undefined {
  const getVariable = (name: string) => env[`SPANLEDGER_OIDC_${name}`]?.trim() || undefined;
  const createError = (message: string) => new UserError('invalid', `SPANLEDGER_OIDC_${message}.`);
  const [issuerText, clientId] = [getVariable('ISSUER'), getVariable('CLIENT_ID')];
  if (!issuerText && !clientId) return undefined;
  const issuer = URL.parse(issuerText ?? '');
  if (
    !issuer ||
    !(issuer.protocol === 'https:' || (issuer.protocol === 'http:' && LOOPBACK_HOSTS.includes(issuer.hostname)))
  ) {
    throw createError(`ISSUER must be an https URL, got "${issuerText ?? ''}"`);
  }
  if (!clientId) throw createError('CLIENT_ID is required with SPANLEDGER_OIDC_ISSUER');
  const recheckSeconds = Number(getVariable('RECHECK_SECONDS') ?? DEFAULT_RECHECK_SECONDS);
  if (!Number.isInteger(recheckSeconds) || recheckSeconds < 1 || recheckSeconds > MAX_RECHECK_SECONDS) {
    throw createError(
      `RECHECK_SECONDS must be an integer from 1 to ${MAX_RECHECK_SECONDS}, got "${getVariable('RECHECK_SECONDS')}"`,
    );
  }
  return {
    issuer,
    clientId,
    clientSecret: getVariable('CLIENT_SECRET'),
    scopes: getVariable('SCOPES'),
    groupsClaim: getVariable('GROUPS_CLAIM') ?? 'groups',
    recheckSeconds,
  };
}
