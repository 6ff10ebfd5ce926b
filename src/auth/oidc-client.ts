import * as oidc from 'openid-client';
import { sanitizeLabel } from '../common/label.js';
import type { OidcSettings } from './oidc-settings.js';

const OPTIONAL_SCOPES = ['profile', 'email', 'groups', 'offline_access'];
const REQUEST_TIMEOUT_SECONDS = 10;

/** The values that bind a callback to the browser that started the sign-in. */
export interface SignInChallenge {
  state: string;
  nonce: string;
  codeVerifier: string;
}

export interface ProviderIdentity {
  issuer: string;
  subject: string;
  name: string;
  groups: string[];
  refreshToken: string | undefined;
}

/** An OpenID Connect relying party. Discovery runs on first use, so `serve` starts while the provider is down. */
export class OidcClient {
  readonly settings: OidcSettings;
  #configuration: oidc.Configuration | undefined;

  constructor(settings: OidcSettings) {
    this.settings = settings;
  }

  async startSignIn(redirectUri: string): Promise<{ url: URL; challenge: SignInChallenge }> {
    const configuration = await this.#getConfiguration();
    const supportedScopes = configuration.serverMetadata().scopes_supported ?? ['profile', 'email'];
    const defaultScopes = ['openid', ...OPTIONAL_SCOPES.filter((scope) => supportedScopes.includes(scope))];
    const challenge = {
      state: oidc.randomState(),
      nonce: oidc.randomNonce(),
      codeVerifier: oidc.randomPKCECodeVerifier(),
    };
    const url = oidc.buildAuthorizationUrl(configuration, {
      redirect_uri: redirectUri,
      scope: this.settings.scopes ?? defaultScopes.join(' '),
      state: challenge.state,
      nonce: challenge.nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(challenge.codeVerifier),
      code_challenge_method: 'S256',
    });
    return { url, challenge };
  }

  async finishSignIn(callbackUrl: URL, { state, nonce, codeVerifier }: SignInChallenge): Promise<ProviderIdentity> {
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: codeVerifier };
    const tokens = await oidc.authorizationCodeGrant(await this.#getConfiguration(), callbackUrl, checks);
    return this.#loadIdentity(tokens, (tokens.claims() as oidc.IDToken).sub);
  }

  /** Returns undefined if the provider no longer accepts `refreshToken` for `subject`. Throws if it is unreachable. */
  async refreshIdentity(refreshToken: string, subject: string): Promise<ProviderIdentity | undefined> {
    try {
      const tokens = await oidc.refreshTokenGrant(await this.#getConfiguration(), refreshToken);
      if ((tokens.claims()?.sub ?? subject) !== subject) return undefined;
      return { ...(await this.#loadIdentity(tokens, subject)), refreshToken: tokens.refresh_token ?? refreshToken };
    } catch (error) {
      if (error instanceof oidc.ResponseBodyError && error.status < 500 && error.status !== 429) return undefined;
      throw error;
    }
  }

  async #getConfiguration(): Promise<oidc.Configuration> {
    const { issuer, clientId, clientSecret } = this.settings;
    this.#configuration ??= await oidc.discovery(
      issuer,
      clientId,
      undefined,
      clientSecret ? oidc.ClientSecretBasic(clientSecret) : oidc.None(),
      {
        timeout: REQUEST_TIMEOUT_SECONDS,
        // `parseOidcSettings` allows http only on loopback.
        execute: issuer.protocol === 'http:' ? [oidc.allowInsecureRequests] : [],
      },
    );
    return this.#configuration;
  }

  /** Some providers put groups in the ID token, and others only in UserInfo. */
  async #loadIdentity(
    tokens: oidc.TokenEndpointResponse & oidc.TokenEndpointResponseHelpers,
    subject: string,
  ): Promise<ProviderIdentity> {
    const configuration = await this.#getConfiguration();
    const { issuer, userinfo_endpoint: userInfoUrl } = configuration.serverMetadata();
    const { groupsClaim } = this.settings;
    let claims: Record<string, unknown> = tokens.claims() ?? {};
    if (claims[groupsClaim] === undefined && userInfoUrl) {
      claims = { ...claims, ...(await oidc.fetchUserInfo(configuration, tokens.access_token, subject)) };
    }
    const name = [claims.email, claims.preferred_username, claims.name].find((value) => typeof value === 'string');
    const groups = [claims[groupsClaim]].flat().filter((group) => typeof group === 'string');
    return { issuer, subject, name: sanitizeLabel(name ?? subject), groups, refreshToken: tokens.refresh_token };
  }
}
