import type { NativeConnectionOptions } from '@temporalio/worker';
import { UserError } from '../common/errors.js';

export interface TemporalService {
  /** Valid for both `Connection.connect` and `NativeConnection.connect`. */
  connectionOptions: Pick<NativeConnectionOptions, 'tls' | 'apiKey' | 'metadata'> & { address: string };
  namespace: string;
  uiUrl?: string;
}

/**
 * Returns the cluster that the environment variables name. A default profile alone is ignored, because it may belong to
 * another application.
 */
export async function loadExternalTemporal(): Promise<TemporalService | undefined> {
  const { TEMPORAL_ADDRESS, TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE, TEMPORAL_UI_URL } = process.env;
  if (!TEMPORAL_ADDRESS && !TEMPORAL_PROFILE && !TEMPORAL_CONFIG_FILE) return undefined;
  const { loadClientConnectConfig } = await import('@temporalio/envconfig');
  try {
    // Compose and shells pass an unset variable as an empty one.
    const nonEmptyVariables = Object.entries(process.env).filter((entry): entry is [string, string] =>
      Boolean(entry[1]),
    );
    const { connectionOptions, namespace } = loadClientConnectConfig({
      overrideEnvVars: Object.fromEntries(nonEmptyVariables),
    });
    const { address, tls, apiKey, metadata } = connectionOptions;
    if (!address) throw new Error('the profile has no address, and TEMPORAL_ADDRESS is not set');
    if (/^\w+:\/\//.test(address)) throw new Error('the address must be HOST:PORT, with no scheme');
    return {
      connectionOptions: { address, tls, apiKey, metadata },
      namespace: namespace ?? 'default',
      uiUrl: TEMPORAL_UI_URL?.replace(/\/+$/, '') || undefined,
    };
  } catch (cause) {
    // Later lines of a TOML error quote the file, which may hold an API key.
    const [reason] = (cause as Error).message.split('\n');
    throw new UserError('invalid', `Cannot use the Temporal settings: ${reason}`);
  }
}
