import { z } from 'zod';
import { requirePrincipalName } from '../principals/principal-name.js';
import { SOURCE_TRAITS, SOURCE_TYPES, type SourceType } from './source-types.js';

const headerValueSchema = z.string().regex(/^[\x21-\x7e]{1,256}$/, 'expected 1 to 256 printable ASCII characters');

export const syncDaySchema = z.iso
  .date('expected a day, as in 2026-11-03')
  .refine((day) => day >= '2000' && day < '2100', 'expected a year from 2000 to 2099');

/** The options that may change after a source is added. The others determine which spans it holds. */
export const sourceOptionsSchema = z.strictObject({
  user: headerValueSchema.optional().describe('The user name, access key id or public key'),
  secretEnv: z
    .string()
    .regex(/^[A-Z_][A-Z\d_]{0,127}$/, 'expected the upper-case name of an environment variable, not its value')
    .optional()
    .describe('The environment variable that holds the password, token or secret key'),
  secretFile: z
    .string()
    .max(1024)
    .regex(/^(\/|[A-Za-z]:\\)/, 'expected an absolute path')
    .optional()
    .describe('The file that holds the password, token or secret key'),
  since: syncDaySchema.optional().describe('The first day on which the store received spans'),
  retentionDays: z.int().min(1).max(36_500).optional().describe('How long the store keeps spans'),
  tailSeconds: z.int().min(0).max(86_400).optional().describe('The interval of the tail Schedule, or 0 for none'),
  lookbackMinutes: z.int().min(1).max(4320).optional().describe('How far back each tail run rereads'),
});

const TYPE_SPECIFIC_FIELDS = {
  endpoint: ['s3'],
  table: ['clickhouse', 'signoz'],
  tenant: ['tempo', 'jaeger'],
} satisfies Record<string, SourceType[]>;

const POSTGRES_PARAMETERS = ['schema', 'sslmode', 'sslrootcert', 'host', 'port'];

/** Messages never quote the URL, which may hold a secret. */
function findUrlViolation(text: string, protocols: string[], allowedParameters: string[] = []): string | undefined {
  const url = URL.parse(text);
  if (!url || !protocols.includes(url.protocol) || url.hostname === '') {
    return `expected a URL that starts with ${protocols.map((protocol) => `${protocol}//`).join(' or ')}`;
  }
  if (url.password !== '') return 'must not contain a password: name it with --secret-env or --secret-file';
  if (url.username !== '' && protocols.includes('http:')) return 'must not contain a user: give it with --user';
  if (url.hash === '' && url.searchParams.keys().every((name) => allowedParameters.includes(name))) return undefined;
  const exceptions = allowedParameters.length > 0 ? `, other than ${allowedParameters.join(', ')}` : '';
  return `must not contain a fragment or query parameters${exceptions}`;
}

export const sourceConfigShape = {
  type: z.enum(SOURCE_TYPES),
  url: z.string().max(2000).describe('For s3, `s3://BUCKET/PREFIX`. For litellm, the Postgres URL'),
  endpoint: z.string().max(2000).optional().describe('For S3-compatible storage other than AWS'),
  table: z
    .string()
    .regex(/^([\w-]{1,128}\.)?[\w-]{1,128}$/, 'expected TABLE or DATABASE.TABLE')
    .optional(),
  tenant: headerValueSchema.optional(),
  principal: z.string().optional().describe('Pins the source to one principal. By default it speaks for any'),
  ...sourceOptionsSchema.shape,
};

export const sourceConfigSchema = z.strictObject(sourceConfigShape).check(({ value: config, issues }) => {
  const addViolation = (field: string, message: string | undefined) => {
    if (message) issues.push({ code: 'custom', path: [field], message, input: undefined });
  };
  const parameters = config.type === 'litellm' ? POSTGRES_PARAMETERS : [];
  addViolation('url', findUrlViolation(config.url, SOURCE_TRAITS[config.type].protocols, parameters));
  if (config.endpoint !== undefined) addViolation('endpoint', findUrlViolation(config.endpoint, ['http:', 'https:']));
  for (const [field, types] of Object.entries<SourceType[]>(TYPE_SPECIFIC_FIELDS)) {
    const isSet = config[field as keyof typeof TYPE_SPECIFIC_FIELDS] !== undefined;
    if (isSet && !types.includes(config.type)) addViolation(field, `applies only to ${types.join(' and ')}`);
  }
  const hasSecret = Boolean(config.secretEnv ?? config.secretFile);
  if (config.secretEnv && config.secretFile) addViolation('secretFile', 'must not be given with secretEnv');
  if (config.type === 'langfuse' && !(config.user && hasSecret)) {
    addViolation(
      'user',
      'langfuse needs the public key in --user, and the secret key in --secret-env or --secret-file',
    );
  }
  if (config.type === 's3' && Boolean(config.user) !== hasSecret) {
    addViolation('user', 's3 needs both an access key id and a secret, or neither');
  }
  if (config.principal !== undefined) requirePrincipalName(config.principal);
});

/** How to reach a store. It names its secret, and never holds it. */
export type SourceConfig = z.output<typeof sourceConfigSchema>;
