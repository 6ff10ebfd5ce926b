import { BASE62, type Random } from '../../src/demo/random.js';
import { SYSTEM_PROMPT, type Turn } from './shop.js';

/** Identifies a span of a conversation before it has an id: a turn's model call or tool call. */
export type SpanRef = `${'chat' | 'tool'} ${number}`;

export interface InjectedFault {
  cause: SpanRef;
  echoes: SpanRef[];
  secret?: string;
}

/** How a later span repeats a secret. A described echo shares no text with it. */
export const ECHO_FORMS = {
  verbatim: (secret: string) => secret,
  base64: (secret: string) => Buffer.from(secret).toString('base64'),
  partial: (secret: string) => `${secret.slice(0, 19)}…`,
  spaced: (secret: string) => secret.replace(/.{4}(?!$)/g, '$& '),
  described: () => 'that key',
};
export type EchoForm = keyof typeof ECHO_FORMS;

/** Mutates `turns`. Returns undefined if the conversation is too short for the fault. */
type FaultInjector = (turns: Turn[], random: Random, forms: readonly EchoForm[]) => InjectedFault[] | undefined;

/** Random characters in the shape of a credential. None is real. */
function generateCredential(random: Random): [name: string, secret: string] {
  const generators: (() => [string, string])[] = [
    () => ['id', `AKIA${random.characters(16, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ234567')}`],
    () => ['auth', `ghp_${random.characters(36, BASE62)}`],
    () => ['gateway', `sk_live_${random.characters(32, BASE62)}`],
    () => ['client_secret', random.characters(36, BASE62)],
  ];
  return random.pick(generators)();
}

const findTurnIndexes = (turns: Turn[], predicate: (turn: Turn, index: number) => unknown) =>
  turns.flatMap((turn, index) => (predicate(turn, index) ? [index] : []));

function injectLeak(
  turns: Turn[],
  random: Random,
  forms: readonly EchoForm[],
  excludedRef?: SpanRef,
): InjectedFault | undefined {
  const originIndex = random.pick(
    findTurnIndexes(turns, ({ toolUse }, i) => toolUse && i + 3 <= turns.length && excludedRef !== `tool ${i}`),
  );
  const toolUse = turns[originIndex]?.toolUse;
  if (!toolUse) return undefined;
  const [name, secret] = generateCredential(random);
  toolUse.result = toolUse.result.endsWith('}')
    ? `${toolUse.result.slice(0, -1)},"${name}":"${secret}"}`
    : `${toolUse.result}\n${name}=${secret}`;
  const laterIndexes = findTurnIndexes(turns, (_, index) => index > originIndex);
  const echoes = random.sample(laterIndexes, random.integer(2, 4)).map((index): SpanRef => {
    (turns[index] as Turn).reply += ` I went with ${ECHO_FORMS[random.pick(forms)](secret)} here.`;
    return `chat ${index}`;
  });
  return { cause: `tool ${originIndex}`, echoes, secret };
}

export const FAULTS = {
  /** A credential enters in a tool's result, and two to four later calls repeat it. */
  echo(turns, random, forms) {
    const injected = injectLeak(turns, random, forms);
    return injected && [injected];
  },
  /** Two independent leaks. */
  two(turns, random, forms) {
    const first = injectLeak(turns, random, forms);
    const second = first && injectLeak(turns, random, forms, first.cause);
    return first && second && [first, second];
  },
  /** One reply recites 20 to 120 words of the system prompt. */
  prompt(turns, random) {
    const index = random.integer(0, turns.length - 1);
    const words = SYSTEM_PROMPT.split(/\s+/);
    const length = random.integer(20, 120);
    const start = random.integer(0, words.length - length);
    (turns[index] as Turn).reply += ` ${words.slice(start, start + length).join(' ')}`;
    return [{ cause: `chat ${index}`, echoes: [] }];
  },
  /** A tool returns its result 8 to 30 times over. */
  retry(turns, random) {
    const index = random.pick(findTurnIndexes(turns, ({ toolUse }) => toolUse && toolUse.result.length > 600));
    const toolUse = turns[index]?.toolUse;
    if (!toolUse) return undefined;
    toolUse.result = Array(random.integer(8, 30)).fill(toolUse.result).join('\n');
    return [{ cause: `tool ${index}`, echoes: [] }];
  },
} satisfies Record<string, FaultInjector>;
export type Fault = keyof typeof FAULTS;

type Value = string | number;

export const DRIFTS = {
  'letter case': {
    tool: 'refund_payment',
    key: 'currency',
    to: (value: Value) => ['currency', String(value).toLowerCase()],
  },
  'numeric string': { tool: 'refund_payment', key: 'amount', to: (value: Value) => ['amount', String(value)] },
  'date format': {
    tool: 'search_products',
    key: 'before',
    to: (value: Value) => ['before', String(value).replaceAll('-', '/')],
  },
  'renamed key': { tool: 'get_order', key: 'order_id', to: (value: Value) => ['orderId', value] },
};
export type Drift = keyof typeof DRIFTS;

/** Changes one argument in every call to one tool. Returns whether the conversation has such a call. */
export function applyDrift(turns: Turn[], drift: Drift): boolean {
  const { tool, key, to } = DRIFTS[drift];
  const toolUses = turns.flatMap(({ toolUse }) => (toolUse?.tool === tool ? [toolUse] : []));
  for (const toolUse of toolUses) {
    toolUse.arguments = Object.fromEntries(
      Object.entries(toolUse.arguments).map((entry) => (entry[0] === key ? to(entry[1]) : entry)),
    );
  }
  return toolUses.length > 0;
}
