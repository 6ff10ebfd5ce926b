import type { ModelRequest } from '../dialects/dialect.js';
import type { Catalogue, CatalogueModel } from './catalogue.js';
import { getNameStem, listNameStems, stripModelPath } from './model-names.js';
import type { AliasRule, DiscountRule, PriceRule, RateRule } from './price-rules.js';
import {
  CLIENT_VENDORS,
  findModelVendor,
  findProviderByHost,
  findProviderByModelId,
  findProviderModel,
  isClosedModel,
  isListedProvider,
  normalizeHost,
  normalizeProvider,
  normalizeRuleProvider,
} from './providers.js';

const UNKNOWN = 'unknown';
const PLACEHOLDER_NAME = /^(?:|unknown|none|null|undefined)$/;

/** Such a provider name may identify only the client library, not the biller. */
const isAmbiguousProvider = (provider: string | undefined): provider is 'openai' | 'anthropic' | 'google' | undefined =>
  provider === undefined || CLIENT_VENDORS.has(provider);

/** The billing provider and the model of a call. */
export interface ModelIdentity {
  provider: string;
  /** The catalogue's id for the model, or else `name`. */
  model: string;
  /** The call's own model name, in lower case and without a provider prefix. */
  name: string;
  listed: CatalogueModel | undefined;
  resold: boolean;
  /** Where the call was processed: its normalized host, and the geography that the provider reported. */
  host?: string | undefined;
  region?: string | undefined;
  /** An alias, a known host or the format of the model's id determines `provider`. */
  isProviderConfirmed?: boolean;
}

function createIdentity(catalogue: Catalogue, provider: string, name: string): ModelIdentity {
  const offer = findProviderModel(catalogue, provider, stripModelPath(name));
  return { provider, model: offer?.model.id ?? name, name, listed: offer?.model, resold: offer?.resold ?? false };
}

const MAX_MODEL_RANK = 4;

/** Ranks how specifically a rule matches a call. 0 is no match, and a rule for the call's host outranks any other. */
export function rankRuleMatch(catalogue: Catalogue, rule: RateRule | DiscountRule, identity: ModelIdentity): number {
  if (rule.host && rule.host !== identity.host) return 0;
  const rank = rankModelMatch(catalogue, rule, identity);
  return rank > 0 && rule.host ? rank + MAX_MODEL_RANK : rank;
}

/** 0 no match, 1 provider only, 2 catalogue id, 3 same stem, 4 exact name. */
function rankModelMatch(catalogue: Catalogue, rule: RateRule | DiscountRule, identity: ModelIdentity): number {
  if (normalizeRuleProvider(catalogue, rule.provider) !== identity.provider) return 0;
  if (rule.model === undefined) return 1;
  const model = rule.model.toLowerCase();
  if (model === identity.name) return 4;
  if (!identity.listed) return listNameStems(identity.name).includes(model) ? 3 : 0;
  if (model === identity.listed.id.toLowerCase()) return 2;
  const sameStem = getNameStem(model) === getNameStem(stripModelPath(identity.name));
  return sameStem && findProviderModel(catalogue, identity.provider, model)?.model === identity.listed ? 3 : 0;
}

const SELF_HOSTED = /^(?:ollama|ollama_chat|hosted_vllm|vllm|lm_studio|llamafile)$/;

/** Routers write `bedrock/name` or `openai:name`, and may be stacked. The outermost provider bills. */
function splitRoute(catalogue: Catalogue, name: string): { provider: string | undefined; name: string } {
  const [, first, rest] = /^([\w.-]+)[/:](.+)$/.exec(name) ?? [];
  if (first === undefined || rest === undefined || findProviderByModelId(name)) return { provider: undefined, name };
  const provider = normalizeProvider(catalogue, first);
  if (provider === undefined) return splitRoute(catalogue, rest);
  if (!isListedProvider(catalogue, provider) && !SELF_HOSTED.test(provider)) return { provider: undefined, name };
  return { provider, name: rest.replace(/^(?:converse|invoke|responses)\//, '') };
}

/**
 * Lists the interpretations of a model name, most likely first. `confirmedProvider` is the biller if an alias, the host
 * or the id format determines it.
 */
function listCandidateIdentities(
  catalogue: Catalogue,
  name: string,
  confirmedProvider?: string,
  reportedProvider?: string,
  proxied = false,
): ModelIdentity[] {
  const route = splitRoute(catalogue, name);
  const toIdentity = (provider: string, model: string) => createIdentity(catalogue, provider, model);
  if (confirmedProvider)
    return [
      toIdentity(confirmedProvider, route.provider === confirmedProvider ? route.name : name),
      toIdentity(confirmedProvider, name),
      toIdentity(confirmedProvider, route.name),
    ];
  if (route.provider && route.provider !== reportedProvider) {
    const routed = [toIdentity(route.provider, route.name), toIdentity(route.provider, name)];
    // `openai/gpt-oss-120b` is a whole model name at a host such as Groq.
    if (reportedProvider === undefined) return routed;
    if (CLIENT_VENDORS.has(reportedProvider))
      return [toIdentity(reportedProvider, name)].filter(({ listed }) => listed).concat(routed);
    const isClosed = isClosedModel(route.provider, route.name) && !isListedProvider(catalogue, reportedProvider);
    return [toIdentity(reportedProvider, name), ...(isClosed ? routed : [])];
  }

  const identities = reportedProvider
    ? [toIdentity(reportedProvider, route.name), toIdentity(reportedProvider, name)]
    : [];
  const maker = findModelVendor(catalogue, stripModelPath(route.name));
  if (maker) {
    const isClosed = isClosedModel(maker, route.name) && !SELF_HOSTED.test(reportedProvider ?? '');
    // An open-weight model behind an unknown host or provider may be self-hosted, so its vendor's price is not used.
    if (
      isAmbiguousProvider(reportedProvider)
        ? isClosed || !proxied
        : isClosed && !isListedProvider(catalogue, reportedProvider)
    ) {
      identities.push(toIdentity(maker, route.name));
    }
  }
  return identities;
}

function findAlias(catalogue: Catalogue, rules: PriceRule[], name: string, host?: string): AliasRule | undefined {
  const spellings = [name, splitRoute(catalogue, name).name];
  const aliases = rules.filter((rule) => rule.kind === 'alias');
  const hostAliases = aliases.filter((rule) => rule.host && rule.host === host);
  return (
    [...hostAliases, ...aliases.filter((rule) => !rule.host)].find((rule) => spellings.includes(rule.name)) ??
    hostAliases.find((rule) => rule.name === '*')
  );
}

interface Candidate {
  identity: ModelIdentity;
  /** The catalogue lists the model, or an operator rate matches it. */
  known: boolean;
  aliased: boolean;
}

/** The response model takes precedence over the request model, which may be a deployment name. */
function selectIdentity(
  responseCandidate: Candidate,
  requestCandidate: Candidate | undefined,
  isGateway: boolean | undefined,
): ModelIdentity {
  if (!requestCandidate?.known || responseCandidate.aliased) return responseCandidate.identity;
  // One of a gateway's two names is often an alias or a deployment.
  if (isGateway && !responseCandidate.known) return requestCandidate.identity;
  const [responseName, requestName] = [responseCandidate.identity.name, requestCandidate.identity.name];
  // The response name may omit a part that determines the price: Bedrock's region prefix, or the snapshot date.
  const dropsRegion =
    findProviderByModelId(requestName) === 'aws' &&
    (!findProviderByModelId(responseName) || requestName.endsWith(`.${responseName}`));
  if (dropsRegion || listNameStems(requestName).includes(responseName)) return requestCandidate.identity;
  const isOperatorDefined = requestCandidate.aliased || !requestCandidate.identity.listed;
  return !responseCandidate.known && isOperatorDefined ? requestCandidate.identity : responseCandidate.identity;
}

/** `rules` must be those active when the call started, sorted by descending `from`. */
export function identifyModel(catalogue: Catalogue, rules: PriceRule[], request: ModelRequest): ModelIdentity {
  const host = request.host ? normalizeHost(request.host) : undefined;
  const names = [request.responseModel, request.requestModel]
    .map((name) => name?.trim().toLowerCase() ?? '')
    .filter((name) => !PLACEHOLDER_NAME.test(name));
  const aliases = names.map((name) => findAlias(catalogue, rules, name, host));
  const routes = names.map((name) => splitRoute(catalogue, name));

  const aliasProvider = aliases.find((alias) => alias?.provider)?.provider;
  const confirmedProvider =
    (aliasProvider && normalizeRuleProvider(catalogue, aliasProvider)) ??
    (host === undefined ? undefined : findProviderByHost(catalogue, host)) ??
    routes.map((route) => findProviderByModelId(route.name)).find(Boolean);
  // The response names the model, but often only the request names the routing provider.
  const routed = routes.map((route) => route.provider).find((id) => !isAmbiguousProvider(id));
  const normalizedProvider = normalizeProvider(catalogue, request.provider);
  const reportedProvider = isAmbiguousProvider(normalizedProvider)
    ? (routed ?? normalizedProvider)
    : normalizedProvider;

  const rates = rules.filter((rule) => rule.kind === 'rate');
  const hasRate = (identity: ModelIdentity) =>
    rates.some((rule) => rankRuleMatch(catalogue, rule, { ...identity, host }) > 0);
  // A model that has only an operator rate needs no alias if no other biller is indicated.
  const operatorProviders =
    confirmedProvider || !isAmbiguousProvider(reportedProvider)
      ? []
      : rates.map((rule) => normalizeRuleProvider(catalogue, rule.provider));

  const [responseCandidate, requestCandidate] = names.map((givenName, index): Candidate => {
    const name = aliases[index]?.model?.toLowerCase() ?? givenName;
    const identities = listCandidateIdentities(
      catalogue,
      name,
      confirmedProvider,
      reportedProvider,
      host !== undefined,
    );
    const knownIdentity =
      identities.find((identity) => identity.listed || hasRate(identity)) ??
      [...new Set(operatorProviders)].map((provider) => createIdentity(catalogue, provider, name)).find(hasRate);
    const identity = knownIdentity ?? identities[0] ?? createIdentity(catalogue, UNKNOWN, name);
    return {
      identity,
      known: knownIdentity !== undefined,
      aliased: aliases[index] !== undefined && aliases[index].name !== '*',
    };
  });
  const identity = responseCandidate
    ? selectIdentity(responseCandidate, requestCandidate, request.isGateway)
    : createIdentity(catalogue, confirmedProvider ?? reportedProvider ?? UNKNOWN, UNKNOWN);
  return { ...identity, host, region: request.region, isProviderConfirmed: confirmedProvider !== undefined };
}
