import { isTrustedFor } from '../calls/merging/replays.js';
import type { Call } from '../calls/types.js';
import { pickModelRequest } from '../dialects/dialect.js';
import { withNote } from '../dialects/notes.js';
import { CLIENT_VENDORS } from './providers.js';
import type { Price, PriceBook } from './types.js';

type KnownPrice = Extract<Price, { cost: unknown }>;

/**
 * A trusted gateway may name another biller of the same model, or a model that costs no more. A gateway with a key of
 * its own may only do the former, and never raise the cost. Any higher cost is left to be quarantined.
 */
function canReplacePrice(own: KnownPrice, routed: KnownPrice, isSameModel: boolean, isTrusted: boolean): boolean {
  const isOnlyAssumed =
    !own.isProviderConfirmed && (CLIENT_VENDORS.has(own.provider) || own.provider === routed.provider);
  const costsNoMore = routed.cost <= own.cost;
  return isOnlyAssumed && (isTrusted ? isSameModel || costsNoMore : isSameModel && costsNoMore);
}

/**
 * Prices the client's usage with the biller and model that another principal's gateway names. A client often knows only
 * the gateway's address and alias. Returns undefined if the client's own price stands.
 */
export function routeThroughGateway(book: PriceBook, call: Call, own: Price): { call: Call; price: Price } | undefined {
  const { startUs, principal } = call.span;
  // The last gateway of a chain is the one that called the provider.
  for (const gateway of call.gateways?.toReversed() ?? []) {
    const routed: Call = {
      ...call,
      ...pickModelRequest(gateway),
      host: gateway.host ?? call.host,
      tier: gateway.tier ?? call.tier,
      region: gateway.region ?? call.region,
    };
    const price = book.price(routed, call.usage, startUs);
    if (!price.rate) continue;
    const isTrusted = isTrustedFor(gateway, principal);
    if (!own.rate)
      return { call: isTrusted ? routed : { ...routed, notes: withNote(call.notes, 'gateway-model-only') }, price };
    // Billers have their own ids for a model, so the two names are compared at the client's biller.
    const atOwnBiller = book.price({ ...routed, provider: own.provider, host: call.host }, call.usage, startUs);
    const isSameModel = own.model === price.model || own.model === atOwnBiller.model;
    if (canReplacePrice(own, price, isSameModel && own.rate.tier === price.rate.tier, isTrusted))
      return { call: routed, price };
  }
  return undefined;
}
