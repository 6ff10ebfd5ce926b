import { sanitizeLabel } from '../common/label.js';
import { parseNumber, parseText } from '../dialects/attribute-values.js';
import type { Attributes, Span } from '../formats/span.js';
import type { NormalizedSpan } from './types.js';

type Scores = NonNullable<NormalizedSpan['scores']>;

export const SCORE_PREFIX = 'spanledger.score.';

/** The score of an event or log record, if it is an evaluation that the operator listed. */
export function readEvaluationScore(
  event: { name: string; attributes: Attributes },
  evaluationNames: string[],
): Scores {
  if (event.name !== 'gen_ai.evaluation.result') return [];
  const name = parseText(event.attributes.get('gen_ai.evaluation.name'));
  const score = parseNumber(event.attributes.get('gen_ai.evaluation.score.value'));
  return name !== undefined && score !== undefined && evaluationNames.includes(name)
    ? [[sanitizeLabel(name), score]]
    : [];
}

/** The scores in a span's events, and in those of its attributes that `scoreKeys` names. */
export function readSuppliedScores(
  span: Span,
  scoreKeys: readonly string[],
  evaluationNames: string[],
): Scores | undefined {
  const scores: Scores = [];
  for (const key of scoreKeys) {
    const score = parseNumber(span.attributes.get(key));
    if (score !== undefined) scores.push([sanitizeLabel(key.slice(SCORE_PREFIX.length)), score]);
  }
  for (const event of span.events) scores.push(...readEvaluationScore(event, evaluationNames));
  return selectHighestScores(scores);
}

/**
 * Keeps the highest score per scorer, sorted by name. Higher is more anomalous, so a duplicate never hides an anomaly.
 */
export function selectHighestScores(scores: Scores): Scores | undefined {
  if (scores.length < 2) return scores.length === 0 ? undefined : scores;
  return scores
    .toSorted(([a, first], [b, second]) => (a === b ? second - first : a < b ? -1 : 1))
    .filter(([scorer], index, sorted) => scorer !== sorted[index - 1]?.[0]);
}
