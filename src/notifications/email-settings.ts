import { UserError } from '../common/errors.js';

export interface EmailSettings {
  url: URL;
  from: string;
}

/** Returns undefined if SPANLEDGER_SMTP_URL is not set. The URL may hold a password, so no error quotes it. */
export function parseEmailSettings(env: NodeJS.ProcessEnv): EmailSettings | undefined {
  const [urlText, from] = [env.SPANLEDGER_SMTP_URL?.trim(), env.SPANLEDGER_SMTP_FROM?.trim()];
  if (!urlText) return undefined;
  const url = URL.parse(urlText);
  if (!url?.hostname || !/^smtps?:$/.test(url.protocol)) {
    throw new UserError(
      'invalid',
      'SPANLEDGER_SMTP_URL must be smtp://HOST:PORT or smtps://HOST:PORT, with an optional USER:PASSWORD@.',
    );
  }
  if (!from?.includes('@')) {
    throw new UserError('invalid', `SPANLEDGER_SMTP_FROM must be the sender's address, got "${from ?? ''}".`);
  }
  return { url, from };
}
