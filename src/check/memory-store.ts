import { type CostDay, mergeCostDays } from '../baselines/cost-days.js';
import { type Day, getStartOfDayUs } from '../common/time.js';
import { advanceDrift, type DriftState } from '../gate/drift.js';
import type { DriftObservation } from '../gate/observations.js';
import { mergeStandingFindings } from '../gate/standing-findings.js';
import { type GateSummary, mergeGateSummaries } from '../gate/summary.js';
import type { Finding } from '../gate/types.js';
import type { BaselineSource, GateEvaluation, WindowEvaluation } from '../reconciliation/pipeline.js';
import { buildReport, getMostSevereFindings } from '../reporting/report.js';
import type { Report } from '../reporting/types.js';
import type { GateSettings } from '../settings/settings-schema.js';
import { MemorySiteStore } from './memory-site-store.js';
import { ReportAccumulator } from './report-accumulator.js';
import type { SpendAccumulator } from './spend-accumulator.js';

/** Holds the pipeline's inputs and results for `check`, as Postgres does for a ledger. */
export class MemoryStore implements BaselineSource {
  readonly sites = new MemorySiteStore();
  readonly #accumulator = new ReportAccumulator();
  readonly #deadLetterCounts = new Map<string, number>();
  readonly #gateDays = new Map<Day, GateSummary>();
  readonly #driftStates = new Map<string, DriftState>();
  readonly #driftFindings = new Map<string, Finding>();
  #costDays: CostDay[] = [];
  #observations: DriftObservation[] = [];
  #findings: Finding[] = [];

  constructor(
    private readonly gateSettings: GateSettings,
    private readonly spend?: SpendAccumulator,
  ) {}

  async findGateDays() {
    return this.#gateDays;
  }

  async findCostDays() {
    return this.#costDays;
  }

  addDeadLetter(reason: string, spanCount: number): void {
    this.#deadLetterCounts.set(reason, (this.#deadLetterCounts.get(reason) ?? 0) + spanCount);
  }

  /** Windows arrive in time order, so the drift observations before `firstDay` are complete and can be released. */
  saveGateEvaluation({ result }: GateEvaluation, firstDay: Day | undefined): void {
    if (firstDay) this.#advanceDrift(getStartOfDayUs(firstDay));
    for (const [day, added] of result.additions) {
      const stored = this.#gateDays.get(day);
      this.#gateDays.set(day, stored ? mergeGateSummaries(stored, added) : added);
    }
    this.#observations = this.#observations.concat(result.observations);
    const changed = mergeStandingFindings(this.#findings, result.findings);
    const findingsById = new Map([...this.#findings, ...changed].map((finding) => [finding.id, finding]));
    this.#findings = getMostSevereFindings([...findingsById.values()]);
  }

  postWindow({ outcomes, costChanges }: WindowEvaluation): void {
    for (const outcome of outcomes) {
      if ('record' in outcome) {
        this.#accumulator.add(outcome.input.trace, outcome.record);
        this.spend?.add(outcome.record);
      } else for (const { reason, spans } of outcome.deadLetters) this.addDeadLetter(reason, spans);
    }
    this.#costDays = mergeCostDays([...this.#costDays, ...costChanges]);
  }

  buildReport(): Report {
    this.#advanceDrift(Infinity);
    return buildReport({
      ...this.#accumulator.getReportParts(),
      findings: [...this.#findings, ...this.#driftFindings.values()],
      setAside: [...this.#deadLetterCounts].map(([reason, spans]) => ({ reason, spans })),
    });
  }

  #advanceDrift(untilUs: number): void {
    const due = this.#observations.filter((observation) => observation.timeUs < untilUs);
    this.#observations = this.#observations.filter((observation) => observation.timeUs >= untilUs);
    const { states, findings } = advanceDrift(this.#driftStates, due, this.gateSettings);
    for (const [tool, state] of states) this.#driftStates.set(tool, state);
    for (const finding of findings) this.#driftFindings.set(finding.id, finding);
  }
}
