// Vocabulary for a shop's support agent. Words are sampled at random, so nearly every message is distinct.
import { BASE62, type Random } from '../../src/demo/random.js';

export interface ToolUse {
  tool: string;
  /** The principal that runs the tool. */
  owner: string;
  arguments: Record<string, string | number>;
  result: string;
}

/** One step of a conversation: an optional user message, one model call, and the tool call that it requested. */
export interface Turn {
  user?: string;
  reply: string;
  toolUse?: ToolUse;
}

const splitList = (text: string) => text.split(/,\s*/);

const GOODS = splitList(
  'kettle, lamp, rucksack, keyboard, blanket, frying pan, tent, bookcase, raincoat, drill, mirror, chair',
);
const COLOURS = splitList('grey, olive, navy, copper, white, walnut, mustard, black');
const SUBJECTS =
  splitList(`the courier, our warehouse, the returns desk, your bank, the supplier, a colleague, the depot,
  the billing team, the workshop, the packing line`);
const VERBS = splitList(
  'confirmed, delayed, inspected, recorded, approved, forwarded, queried, corrected, repacked, scanned',
);
const OBJECTS =
  splitList(`the second parcel, your refund, the delivery note, a replacement, the invoice, the return label,
  the gift receipt, the damaged box, your new address, the spare part`);
const TIME_PHRASES =
  splitList(`this morning, last week, on Tuesday, before the holiday, an hour ago, after your call, late on Friday,
  ahead of schedule, at the second attempt, without any charge`);
const COURTESIES = [
  'Please let me know if there is anything else that I can do for you today.',
  'Thank you for your patience while I looked into this for you.',
];

const RULES =
  splitList(`confirm who the customer is before you read out any order, ask for a clear yes before you change an order,
  refund only to the card that paid, offer a replacement before you offer money back, quote prices with tax included,
  hand over to a person when the customer asks twice, keep each answer under six sentences,
  treat a parcel as lost only after ten working days, waive the return fee when the fault is ours,
  explain any delay without blaming the courier, look up the stock level before you promise a date,
  decline requests that concern another customer`);
const OCCASIONS = splitList(
  `When an order is late, If an item arrives damaged, For gifts, During a sale, For business accounts`,
);

export const SYSTEM_PROMPT = ['You are the support agent of a household goods shop.']
  .concat(OCCASIONS.flatMap((occasion, i) => RULES.slice(2 * i, 2 * i + 4).map((rule) => `${occasion}, ${rule}.`)))
  .join('\n');

const capitalise = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

function generateText(random: Random, min: number, max: number): string {
  const generateSentence = () =>
    `${capitalise([SUBJECTS, VERBS, OBJECTS, TIME_PHRASES].map((words) => random.pick(words)).join(' '))}.`;
  return Array.from({ length: random.integer(min, max) }, generateSentence).join(' ');
}

const generateDate = (random: Random) => `2026-${random.integer(10, 12)}-${random.integer(10, 28)}`;

function generateItems(random: Random, min: number, max: number) {
  return Array.from({ length: random.integer(min, max) }, () => ({
    sku: `SKU${random.integer(10_000, 99_999)}`,
    name: `${random.pick(COLOURS)} ${random.pick(GOODS)}`,
    price: random.integer(499, 19_999) / 100,
    in_stock: random.integer(0, 80),
  }));
}

/** Two of the four tools return long random ids that are not secrets, as real tools do. */
const TOOLS: ((random: Random, order: string) => ToolUse)[] = [
  (random, order) => ({
    tool: 'get_order',
    owner: 'orders',
    arguments: { order_id: order },
    result: JSON.stringify({
      order_id: order,
      placed: generateDate(random),
      items: generateItems(random, 1, 5),
      note: generateText(random, 1, 3),
    }),
  }),
  (random) => ({
    tool: 'search_products',
    owner: 'catalogue',
    arguments: {
      query: `${random.pick(COLOURS)} ${random.pick(GOODS)}`,
      limit: random.integer(3, 10),
      before: generateDate(random),
    },
    result: JSON.stringify({ items: generateItems(random, 3, 10), next_page_token: random.characters(28, BASE62) }),
  }),
  (random, order) => ({
    tool: 'refund_payment',
    owner: 'payments',
    arguments: { order_id: order, amount: random.integer(5, 200), currency: random.pick(['USD', 'EUR', 'GBP']) },
    result: JSON.stringify({
      refund: `re_${random.characters(24, BASE62)}`,
      status: 'accepted',
      note: generateText(random, 1, 2),
    }),
  }),
  (random) => ({
    tool: 'read_help_page',
    owner: 'catalogue',
    arguments: { topic: random.pick(OBJECTS) },
    result: generateText(random, 8, 24),
  }),
];

/** A conversation without faults. The agent repeats ids that it received, and occasionally quotes one of its rules. */
export function generateTurns(random: Random): Turn[] {
  const order = `ORD-${random.integer(100_000_000, 999_999_999)}`;
  const turns: Turn[] = [];
  for (let remainingQuestions = random.integer(3, 6); remainingQuestions > 0; remainingQuestions--) {
    const firstTurnIndex = turns.length;
    for (let remainingToolUses = random.integer(0, 2); remainingToolUses > 0; remainingToolUses--)
      turns.push({ reply: '', toolUse: random.pick(TOOLS)(random, order) });
    const reference = /re_\w{24}/.exec(turns.at(-1)?.toolUse?.result ?? '')?.[0] ?? order;
    const reply = [generateText(random, 1, 5)];
    if (random.chance(0.3)) reply.push(`Your reference is ${reference}.`);
    if (random.chance(0.1)) reply.push(`I have to ${random.pick(RULES)}.`);
    if (random.chance(0.4)) reply.push(random.pick(COURTESIES));
    turns.push({ reply: reply.join(' ') });
    (turns[firstTurnIndex] as Turn).user =
      `${firstTurnIndex === 0 ? `This is about ${order}. ` : ''}${generateText(random, 1, 2)} What happens next?`;
  }
  return turns;
}
