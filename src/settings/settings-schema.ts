// The only definition of each setting. Types, defaults, validation, CLI names and docs/settings.md derive from it.
// After a change here, run `npm run docs`. A new setting needs a `legacyValue`.
import { DEFAULT_DIMENSIONS, MAX_DIMENSIONS } from './dimension-settings.js';
import { defineGroup, defineSetting, type GroupValues, mapSettings, type NumberType } from './setting-definition.js';

const HOURS_PER_YEAR = 366 * 24;
const CATALOGUE_URL = 'https://raw.githubusercontent.com/pydantic/genai-prices/main/prices/new_data/v2/data.json';
const SECONDS_PER_DAY = 86_400;

const numberBetween = (min: number, max: number): NumberType => ({ kind: 'number', min, max });
const integerBetween = (min: number, max: number): NumberType => ({ kind: 'integer', min, max });
const POSITIVE_HOURS: NumberType = { kind: 'number', min: 0, max: HOURS_PER_YEAR, excludesMin: true };

export const SETTINGS_SCHEMA = {
  principals: defineGroup(
    "These apply to spans that arrive after the change. A principal's own key always names it. For files and " +
      'collector keys, the principal is the first of: the attribute, the service map, `service.namespace`, ' +
      '`service.name`, and `unassigned`.',
    {
      attribute: defineSetting(
        { kind: 'optional', value: { kind: 'name' } },
        { default: undefined, description: 'The span or resource attribute that names the principal' },
      ),
      evaluations: defineSetting(
        { kind: 'list', item: { kind: 'name' }, maxLength: 100 },
        { default: [], description: 'The names of the `gen_ai.evaluation.result` events that count as scores' },
      ),
      services: defineSetting(
        { kind: 'map', value: { kind: 'principal' }, maxEntriesPerChange: 10_000 },
        { default: {}, description: 'Principals by `service.name`' },
      ),
    },
  ),

  attribution: defineGroup(
    'Thresholds for [attribution](attribution.md). A trace keeps the values of its first evaluation, even when it ' +
      'gains spans.',
    {
      spanRatio: defineSetting(numberBetween(1, 1000), {
        default: 3,
        description: 'A call is anomalous when its observed input divided by its expected input exceeds this',
      }),
      minExcessTokens: defineSetting(integerBetween(1, 1e9), {
        default: 500,
        description: 'The minimum excess for an anomaly, and the minimum claim that a forwarded count can support',
      }),
      minShownShare: defineSetting(numberBetween(0.01, 1), {
        default: 1 / 3,
        description: 'The share of the observed input that recorded messages must cover to give an expected input',
      }),
      mostlyInheritedShare: defineSetting(numberBetween(0, 1), {
        default: 2 / 3,
        description: 'A call whose expected input comes from messages is noted as `mostly-inherited` above this share',
      }),
      learnBaselines: defineSetting(
        { kind: 'boolean' },
        {
          default: true,
          legacyValue: false,
          description:
            'Test each call against what its call site [normally takes](baselines.md). With `false`, only declared ' +
            'metadata and recorded messages give an expected input',
        },
      ),
      minBaselineCalls: defineSetting(integerBetween(2, 100), {
        default: 10,
        legacyValue: 10,
        description: "The minimum call count for a call site's baseline",
      }),
      outlierZ: defineSetting(numberBetween(1, 100), {
        default: 3,
        description: "A trace is an outlier when its log cost's z-score exceeds this",
      }),
      minBaselineTraces: defineSetting(integerBetween(2, 1e6), {
        default: 30,
        description: 'The minimum trace count for a cost baseline',
      }),
      minSpread: defineSetting(numberBetween(0.001, 10), {
        default: 0.1,
        description: 'The minimum spread of log cost, so that small differences among equal traces are not outliers',
      }),
    },
  ),

  gate: defineGroup(
    'Thresholds for [findings](findings.md). Raise `traceDeviations` and `spanDeviations` for fewer false findings.',
    {
      textBound: defineSetting(numberBetween(0, 1), {
        default: 0.3,
        description: 'The within-trace score correlation above which anomalous text spans are not independent',
      }),
      toolBound: defineSetting(numberBetween(0, 1), {
        default: 0.5,
        description: 'The within-trace score correlation above which anomalous tool calls are not independent',
      }),
      baselineTraces: defineSetting(integerBetween(2, 1e6), {
        default: 100,
        description: 'The trace count that a scorer needs for a baseline and a measured correlation',
      }),
      anomalousScore: defineSetting(numberBetween(-1e9, 1e9), {
        default: 0.9,
        description: 'The minimum anomalous score while a scorer has no baseline',
      }),
      traceDeviations: defineSetting(numberBetween(0.5, 100), {
        default: 2.6,
        description: "How many robust standard deviations a trace must be above the baseline's traces",
      }),
      spanDeviations: defineSetting(numberBetween(0.5, 100), {
        default: 4,
        description: 'How many standard deviations a span must be above spans of its role to be an event by itself',
      }),
      promptEchoWords: defineSetting(integerBetween(12, 10_000), {
        default: 24,
        description: 'The number of system prompt words in one output that is a prompt leak',
      }),
      driftBaselineTraces: defineSetting(integerBetween(1, 1e6), {
        default: 10,
        description: "The trace count that a tool's argument shapes need before they can drift",
      }),
      driftEvidence: defineSetting(numberBetween(1, 1000), {
        default: 7,
        description: 'The cumulative log-likelihood ratio at which a drift is reported',
      }),
    },
  ),

  reconcile: defineGroup('When scheduled runs start, and how they divide pending traces into windows.', {
    everySeconds: defineSetting(integerBetween(1, SECONDS_PER_DAY), {
      default: 120,
      description: 'The interval between scheduled runs. A running `serve` updates the Schedule',
    }),
    quietSeconds: defineSetting(integerBetween(0, SECONDS_PER_DAY), {
      default: 120,
      description: 'A scheduled run takes a trace that has received no span for this long',
    }),
    pendingSeconds: defineSetting(integerBetween(0, 7 * SECONDS_PER_DAY), {
      default: 3600,
      description: 'A scheduled run also takes a trace that has been pending for this long',
    }),
    windowSpans: defineSetting(integerBetween(1, 200_000), {
      default: 30_000,
      description:
        "The span count per window, which bounds a worker's memory. Each batch of a trace's spans counts as at " +
        'least 3. A trace stays in one window unless it has more than 200,000 pending spans; the rest go in later ' +
        'windows',
    }),
    windowsAtOnce: defineSetting(integerBetween(1, 64), {
      default: 3,
      description: 'The number of concurrent windows per run. Raise it with the number of workers',
    }),
  }),

  cases: defineGroup('Deadlines for [cases](cases.md).', {
    deadlineHours: defineSetting(POSITIVE_HOURS, {
      default: 7 * 24,
      description:
        "The time to respond, from the period's end or the case's opening, whichever is later. Existing cases keep " +
        'their deadlines',
    }),
    reminderHours: defineSetting(
      { kind: 'list', item: POSITIVE_HOURS, maxLength: 10 },
      { default: [72, 24], description: 'How long before the deadline each reminder is sent' },
    ),
  }),

  periods: defineGroup('The scheduled [month-end close](month-end.md).', {
    graceHours: defineSetting(numberBetween(0, 28 * 24), {
      default: 72,
      description: "The delay between a month's end and its close. A period already in its grace time keeps its timer",
    }),
    acceptQuarantine: defineSetting(
      { kind: 'boolean' },
      {
        default: false,
        legacyValue: false,
        description:
          "At each close, accept the period's unanswered quarantine for every principal, so that each emitter pays its own",
      },
    ),
    requireApproval: defineSetting(
      { kind: 'boolean' },
      { default: false, description: 'Wait for `periods approve` before issuing statements' },
    ),
    reportingCurrency: defineSetting(
      { kind: 'optional', value: { kind: 'name' } },
      {
        default: undefined,
        description:
          'The ISO 4217 code of a [currency](currencies.md) that statements, budgets and the journal also show',
      },
    ),
  }),

  prices: defineGroup('Downloads of the [price catalogue](prices.md#updating-the-catalogue).', {
    catalogueUrl: defineSetting(
      { kind: 'name' },
      {
        default: CATALOGUE_URL,
        legacyValue: CATALOGUE_URL,
        description: 'The genai-prices data file that `prices update --fetch` and the Schedule download',
      },
    ),
    updateHours: defineSetting(integerBetween(0, HOURS_PER_YEAR), {
      default: 0,
      legacyValue: 0,
      description: 'The interval between scheduled downloads. 0 disables them. A running `serve` updates the Schedule',
    }),
  }),

  dimensions: defineSetting(
    { kind: 'map', value: { kind: 'name' }, maxEntriesPerChange: 2 * MAX_DIMENSIONS },
    {
      default: DEFAULT_DIMENSIONS,
      legacyValue: {},
      description:
        'The attributes to keep as [dimensions](spend.md#dimensions) of cost, on spans that arrive after the change. ' +
        '`hash:ATTRIBUTE` keeps a keyed hash of the value',
    },
  ),
  spikes: defineGroup('Detection of [daily spend spikes](spend.md#spikes).', {
    ratio: defineSetting(numberBetween(0, 1000), {
      default: 3,
      legacyValue: 0,
      description: 'A day is a spike when its cost divided by the usual cost exceeds this. 0 disables it',
    }),
    minExcessUsd: defineSetting(numberBetween(0, 1e9), {
      default: 1,
      legacyValue: 1,
      description: 'The minimum amount by which a spike exceeds the usual cost',
    }),
  }),
  retention: defineGroup('The data that explains a ledger line is never pruned.', {
    days: defineSetting(integerBetween(0, 36_500), {
      default: 0,
      description: 'The age at which content digests and scores are pruned. 0 keeps them',
    }),
  }),

  silence: defineGroup('Detection of principals that stop sending spans.', {
    hours: defineSetting(numberBetween(0, HOURS_PER_YEAR), {
      default: 24,
      description: 'The time without a span after which a `PrincipalSilent` event is emitted. 0 disables it',
    }),
  }),
};

export type Settings = GroupValues<typeof SETTINGS_SCHEMA>;
export type PrincipalSettings = Settings['principals'];
export type IngestSettings = Pick<Settings, 'principals' | 'dimensions'> & { mappingVersion?: number | undefined };
export type AttributionSettings = Settings['attribution'];
export type GateSettings = Settings['gate'];

export const DEFAULT_SETTINGS = mapSettings(SETTINGS_SCHEMA, (definition) => definition.default) as Settings;
