import { z } from 'zod';
import { UserError } from '../common/errors.js';
import { PRINCIPAL_EVENT_TYPES } from './events.js';
import { isNonPublicAddress } from './public-address.js';

const MAX_DESTINATIONS_PER_PRINCIPAL = 20;

type Format = 'standard' | 'slack' | 'email';

export function resolveFormat(url: URL, requestedFormat: Format | undefined): Format {
  const isEmail = url.protocol === 'mailto:';
  if (isEmail && !z.email().safeParse(url.pathname + url.search).success) {
    throw new UserError('invalid', 'url: expected one e-mail address, such as team@example.com');
  }
  const format = requestedFormat ?? (isEmail ? 'email' : url.hostname === 'hooks.slack.com' ? 'slack' : 'standard');
  if (isEmail === (format === 'email')) return format;
  throw new UserError('invalid', `The format ${format} does not apply to a ${url.protocol} URL.`);
}

/** A principal must not be able to make the server send requests into its own network. */
export function requirePublicDestination({ protocol, hostname }: URL): void {
  if (protocol === 'mailto:' || (protocol === 'https:' && !isNonPublicAddress(hostname))) return;
  throw new UserError('forbidden', 'The URL must be https, on a public address. Only the operator can add any other.');
}

export function requirePrincipalLimits(types: readonly string[], existingCount: number): void {
  const operatorType = types.find((type) => !PRINCIPAL_EVENT_TYPES.includes(type));
  if (operatorType) throw new UserError('invalid', `Only the operator's destinations can receive ${operatorType}.`);
  if (existingCount >= MAX_DESTINATIONS_PER_PRINCIPAL) {
    throw new UserError(
      'too_large',
      `A principal may have at most ${MAX_DESTINATIONS_PER_PRINCIPAL} destinations. Remove one first.`,
    );
  }
}
