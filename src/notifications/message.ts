export type EventData = Record<string, unknown>;

/** An event as one destination receives it. */
export interface Message {
  /** The same on every attempt, so that a receiver can deduplicate. */
  id: string;
  type: string;
  at: Date;
  data: EventData;
  /** The portal page for the event. */
  url?: string | undefined;
}

export interface DeliveryResponse {
  delivered: boolean;
  /** Safe to store and log: a status or an error code, never the URL or the response body. */
  answer: string;
  retryAfterMs?: number | undefined;
  /** A retry cannot succeed. */
  permanent?: boolean;
}

export const toArray = (values: unknown): EventData[] => (Array.isArray(values) ? values : []);

/** A principal that pays by a ruling, and is not a party to the case, learns only its own amount. */
function restrictEventData({ type, data }: Message, principal: string): EventData {
  if (type !== 'CaseSettled' || [data.emitter, data.respondent].includes(principal)) return data;
  const { id, kind, state, period, emitter, respondent, outcome } = data;
  const payers = toArray(data.payers).filter((payer) => payer.principal === principal);
  return { id, kind, state, period, emitter, respondent, outcome, payers };
}

function getPortalPage({ type, data }: Message): [path: string, query?: EventData] {
  const { principal, period } = data;
  if (type.startsWith('Case') || data.caseId) return [`/cases/${data.caseId ?? data.id}`];
  if (type.startsWith('Finding')) return [`/findings/${encodeURIComponent(String(data.id))}`];
  if (type.startsWith('Statement')) return [`/statements/${period}`, { principal }];
  if (/^(Budget|Spend)/.test(type)) return ['/', { principal, period }];
  return type === 'Test' ? ['/notifications'] : ['/health', { principal }];
}

/** Restricts `message` to what `principal` may see (null is the operator), and adds its link. */
export function addressMessage(message: Message, principal: string | null, publicUrl: string | undefined): Message {
  const data = principal === null ? message.data : restrictEventData(message, principal);
  if (!publicUrl) return { ...message, data };
  const [path, query] = getPortalPage(message);
  const url = new URL(path, publicUrl);
  // `as` selects the team of a person who belongs to several.
  for (const [name, value] of Object.entries({ ...query, as: principal })) {
    if (value) url.searchParams.set(name, String(value));
  }
  return { ...message, data, url: url.href };
}
