import { compareText } from '../../common/compare.js';
import { type Money, sumMoney, toUsd } from '../../common/money.js';
import { describeNote, type NoteCode } from '../../dialects/notes.js';
import { type ComparisonRow, type Difference, type DifferenceKind, GAP_PART_BY_KIND } from './gap-split.js';
import type { GapCause } from './tie-out-schema.js';

/** A service that called a model and whose spans have a note that its token counts may be wrong. */
export interface NotedService {
  principal: string;
  service: string;
  model: string;
  note: string;
}

const COUNT_NOTES: NoteCode[] = [
  'no-cache-split',
  'cache-not-counted',
  'no-cache-lifetime',
  'cache-outside-input',
  'cache-assumed-inside',
  'cache-assumed-outside',
  'tool-tokens-outside-input',
  'running-total-subtracted',
  'total-exceeds-parts',
  'no-input-count',
  'no-output-count',
  'copies-disagree',
];

/** The notes that can explain each kind of difference. */
const NOTES_BY_KIND: Partial<Record<DifferenceKind, NoteCode[]>> = {
  rate: ['requested-tier', 'aggregate-usage', 'loop-total'],
  counts: COUNT_NOTES,
  'untraced-usage': [
    'cache-not-counted',
    'cache-assumed-inside',
    'no-input-count',
    'no-output-count',
    'calls-missing',
    'cancelled-stream',
    'declined-attempt',
  ],
  'no-counts': COUNT_NOTES,
};

export const findNotedServices = (
  kind: DifferenceKind,
  model: string | null,
  notedServices: readonly NotedService[],
): NotedService[] =>
  notedServices.filter(
    (noted) => (model ?? noted.model) === noted.model && NOTES_BY_KIND[kind]?.includes(noted.note as NoteCode),
  );

const getMagnitude = (amount: Money): Money => (amount < 0n ? -amount : amount);

const formatNameList = (names: readonly string[]): string =>
  names.length > 4 ? `${names.slice(0, 3).join(', ')} and ${names.length - 3} more` : names.join(', ');

type CauseDetails = Pick<GapCause, 'provider' | 'models' | 'key' | 'percent' | 'services'> & { kind: DifferenceKind };

function describeCause({ kind, provider, models, key, percent, services }: CauseDetails): {
  problem: string;
  fix: string;
} {
  const modelList = formatNameList(models) || 'its models';
  const [firstService] = services;
  const serviceList = formatNameList([
    ...new Set(services.map(({ principal, service }) => `${service} (${principal})`)),
  ]);
  const source = firstService ? ` The likely source is ${serviceList}. ${describeNote(firstService.note).problem}` : '';
  const getFix = (fallback: string) => (firstService ? describeNote(firstService.note).fix : fallback);
  switch (kind) {
    case 'rate': {
      const comparison = percent ? `${Math.abs(percent)}% ${percent < 0 ? 'less' : 'more'} than` : 'slightly off';
      return {
        problem: `${provider} charged ${comparison} the ledger's rates for ${modelList}.${source}`,
        fix: 'Record a discount or an agreed rate with `prices discount` or `prices set`. Check too that spans give the tier.',
      };
    }
    case 'unpriced':
      return {
        problem: `The ledger has calls to ${modelList} but no price for them.`,
        fix: 'Give a rate with `prices set`.',
      };
    case 'counts':
      return {
        problem: `The spans count the tokens of ${modelList} differently from ${provider}.${source}`,
        fix: getFix('Look for calls that were made with another account, or that are traced twice.'),
      };
    case 'untraced-key':
      return {
        problem: `No spans account for what ${key} used of ${modelList}.`,
        fix: 'Instrument whatever uses it, or leave its cost with the operator.',
      };
    case 'untraced-usage':
      return {
        problem: `${provider} charged for use of ${modelList} that no span shows.${source}`,
        fix: getFix(
          'Look for abandoned streams, sampling and clients that send no spans. A report by API key can name them.',
        ),
      };
    case 'other-charges':
      return {
        problem: `${provider} has lines that match no model call, such as storage, tax or credits.`,
        fix: 'Book them with `bills settle`.',
      };
    case 'unmatched':
      return {
        problem: `Lines from ${provider} that match no traced model are taken to cover the traced calls that match no line (${modelList}).`,
        fix: 'If they are for provisioned capacity, divide it with `pools add`. If they name a model differently, add a `prices alias`.',
      };
    case 'pool':
      return {
        problem: `The lines from ${provider} for ${modelList} differ from the pool's stated amount.`,
        fix: 'Correct the amount, or take it from the bill with `pools add --bill-match`.',
      };
    case 'no-counts':
      return {
        problem: `The bill has no token counts for ${modelList}, so a rate difference cannot be separated from a quantity difference.${source}`,
        fix: `Import a usage report from ${provider}, grouped by model and API key.`,
      };
    case 'uncovered-days':
      return {
        problem: `The ledger has calls to ${provider} on days that no cost report covers.`,
        fix: 'Import the rest of the month.',
      };
  }
}

/** Groups one provider's differences into causes. Models with the same kind of difference share one cause. */
export function summarizeCauses(
  provider: string,
  rows: readonly ComparisonRow[],
  notedServices: readonly NotedService[],
): GapCause[] {
  const allDifferences = rows.flatMap(({ model, differences }) =>
    differences.map((difference) => ({ model, ...difference })),
  );
  const sumAmounts = (items: readonly Pick<Difference, 'amount'>[]) => sumMoney(items.map(({ amount }) => amount));
  const modelCauses = [
    ...Map.groupBy(allDifferences, ({ kind, owner, model }) => JSON.stringify([kind, owner, model])).values(),
  ]
    .map((group) => {
      const [{ kind, owner, model }] = group;
      const amount = sumAmounts(group);
      const basis = sumMoney(group.map((difference) => difference.basis ?? 0n));
      const percent = kind === 'rate' && basis > 0n ? Math.round(Number((amount * 100_000n) / basis) / 100) / 10 : null;
      return {
        kind,
        key: owner ?? null,
        model,
        amount,
        percent,
        suspects: findNotedServices(kind, model, notedServices),
      };
    })
    .filter(({ amount }) => amount !== 0n);

  return [
    ...Map.groupBy(modelCauses, (modelCause) =>
      JSON.stringify([modelCause.kind, modelCause.key, modelCause.percent, modelCause.suspects.length > 0]),
    ),
  ]
    .map(([, group]) => ({ group, amount: sumAmounts(group) }))
    .sort((a, b) => Number(getMagnitude(b.amount) - getMagnitude(a.amount)))
    .map(({ group, amount }) => {
      const [{ kind, key, percent }] = group;
      const services = group.flatMap((modelCause) => modelCause.suspects).map(({ model: _, ...service }) => service);
      const details = {
        ...{ kind, provider, key, percent },
        models: group.flatMap(({ model }) => model ?? []).sort(compareText),
        services: [...new Map(services.map((service) => [JSON.stringify(service), service])).values()],
      };
      return { ...details, part: GAP_PART_BY_KIND[kind], usd: toUsd(amount), ...describeCause(details) };
    });
}
