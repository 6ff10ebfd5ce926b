import { sanitizeLabel } from '../common/label.js';
import { OPERATOR } from '../common/operator.js';
import { parseName } from '../dialects/attribute-values.js';
import type { Attributes } from '../formats/span.js';
import type { PrincipalSettings } from '../settings/settings-schema.js';
import type { NormalizedSpan } from './types.js';

export type Owner = Pick<NormalizedSpan, 'principal' | 'principalFrom' | 'service'>;

const UNASSIGNED = 'unassigned';

const readName = (attributes: Attributes, key: string): string | undefined =>
  parseName(attributes.get(key))?.trim() || undefined;

/** A sender must not be able to use the operator's name, because the operator's calls are absorbed. */
const escapeOperatorName = (name: string): string => (name === OPERATOR ? `${name} (sender)` : name);

/**
 * Resolves the owner of a span or log record. Precedence: key, configured attribute, service mapping, namespace,
 * service name.
 */
export function resolveSpanOwner(
  { attributes, resource }: { attributes: Attributes; resource: Attributes },
  keyPrincipal: string | undefined,
  { attribute, services }: PrincipalSettings,
): Owner {
  const serviceName = readName(resource, 'service.name');
  const service = sanitizeLabel(serviceName ?? 'unknown_service');
  if (keyPrincipal !== undefined) return { principal: keyPrincipal, principalFrom: 'key', service };

  const explicitName =
    (attribute ? (readName(attributes, attribute) ?? readName(resource, attribute)) : undefined) ??
    (serviceName !== undefined && Object.hasOwn(services, serviceName) ? services[serviceName] : undefined) ??
    readName(resource, 'service.namespace');
  if (explicitName !== undefined)
    return { principal: escapeOperatorName(sanitizeLabel(explicitName)), principalFrom: 'named', service };
  return {
    principal: serviceName === undefined ? UNASSIGNED : escapeOperatorName(service),
    principalFrom: 'guessed',
    service,
  };
}
