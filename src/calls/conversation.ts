import { hash } from 'node:crypto';
import { parseName } from '../dialects/attribute-values.js';
import type { Attributes } from '../formats/span.js';

/** The attributes that identify a conversation, in order of precedence. */
const CONVERSATION_ATTRIBUTES = [
  'gen_ai.conversation.id',
  'session.id',
  'langfuse.session.id',
  'gcp.vertex.agent.session_id',
  'traceloop.association.properties.session_id',
  'ai.telemetry.metadata.sessionId',
];
/** 66 bits in base64. */
const DIGEST_LENGTH = 11;

/** A conversation id can fetch stored messages from a provider, so only a digest is kept. */
export const digestConversationId = (id: string): string => hash('sha256', id, 'base64url').slice(0, DIGEST_LENGTH);

export function readConversationDigest(attributes: Attributes): string | undefined {
  for (const key of CONVERSATION_ATTRIBUTES) {
    const id = parseName(attributes.get(key));
    if (id) return digestConversationId(id);
  }
  return undefined;
}
