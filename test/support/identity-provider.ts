import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Provider from 'oidc-provider';
import { onTestFinished } from 'vitest';
import { LOOPBACK } from '../../src/embedded/ports.js';

const CLIENT = { client_id: 'spanledger', client_secret: 'test-secret' };
const LOGIN_FORM = '<form method="post"><input aria-label="User" name="user"><button>Log in</button></form>';

/** Starts a real OpenID provider, which is closed when the test ends. Change `groupsByUser` to change its claims. */
export async function startIdentityProvider(groupsByUser: Record<string, string[]>) {
  const server = createServer();
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const issuer = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;

  /** The redirect URI is known only once `serve` has picked its port. */
  function registerClient(origin: string) {
    const provider = new Provider(issuer, {
      clients: [
        {
          ...CLIENT,
          redirect_uris: [`${origin}/api/v1/session/oidc/callback`],
          grant_types: ['authorization_code', 'refresh_token'],
        },
      ],
      claims: { email: ['email'], groups: ['groups'] },
      features: { devInteractions: { enabled: false } },
      pkce: { required: () => true },
      issueRefreshToken: () => true,
      rotateRefreshToken: true,
      findAccount: (_context, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: `${sub}@example.com`, groups: groupsByUser[sub] }),
      }),
    });
    const handleProviderRequest = provider.callback();
    server.on('request', async (request, response) => {
      if (!request.url?.startsWith('/interaction/')) return handleProviderRequest(request, response);
      if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(LOGIN_FORM);
      const accountId = new URLSearchParams(await text(request)).get('user') as string;
      const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
      grant.addOIDCScope('openid email groups');
      await provider.interactionFinished(request, response, {
        login: { accountId },
        consent: { grantId: await grant.save() },
      });
    });
  }

  const env = {
    SPANLEDGER_OIDC_ISSUER: issuer,
    SPANLEDGER_OIDC_CLIENT_ID: CLIENT.client_id,
    SPANLEDGER_OIDC_CLIENT_SECRET: CLIENT.client_secret,
  };
  return { issuer, env, registerClient };
}
