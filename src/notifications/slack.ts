import type { Message } from './message.js';
import { formatSentence, type TextStyle, toSingleLine } from './message-text.js';

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** In Slack, angle brackets make mentions and links even inside a code span. */
const escapeText = (value: unknown): string => toSingleLine(value).replace(/[&<>]/g, (char) => ENTITIES[char] ?? char);

const SLACK_STYLE: TextStyle = {
  escapeText,
  // Principals choose their own names. A code span stops Slack from interpreting one as markup, a link or `@channel`.
  formatName: (value) => `\`${escapeText(value).replaceAll('`', "'")}\``,
};

export function formatSlackText(message: Pick<Message, 'type' | 'data' | 'url'>): string {
  return formatSentence(message, SLACK_STYLE) + (message.url ? ` <${escapeText(message.url)}|Open>` : '');
}
