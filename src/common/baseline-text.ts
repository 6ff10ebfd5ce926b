// Sentences about call-site baselines that the CLI and the portal share.
import { formatCount, formatPlural } from './format.js';
import { formatUsd } from './money.js';

export const MEASURE_LABELS = {
  input: 'input tokens of a first call',
  growth: 'tokens added since the previous call',
  spans: 'spans in a trace',
  output: 'output tokens in a trace',
};

interface Distribution {
  median: number;
  expected: number;
  limit: number;
  sampleCount: number;
  fromDay: string;
  lastDay: string;
}

export function describeNormal(measure: keyof typeof MEASURE_LABELS, distribution: Distribution): string {
  const { median, expected, limit, sampleCount, fromDay, lastDay } = distribution;
  const days = fromDay === lastDay ? `on ${fromDay}` : `from ${fromDay} to ${lastDay}`;
  return (
    `Normal, for the ${MEASURE_LABELS[measure]}, is ${formatCount(median)} at the median and up to ${formatCount(expected)}, ` +
    `learned from ${formatPlural(sampleCount, 'call')} ${days}. Above ${formatCount(limit)} is anomalous.`
  );
}

export function describeMeasuredCall(call: {
  measure: string;
  value: number;
  originSpanId?: string | undefined;
}): string {
  const { measure, value, originSpanId } = call;
  const measured = `${measure === 'growth' ? 'added' : 'took'} ${formatCount(value)}`;
  return originSpanId
    ? `An earlier call, ${originSpanId}, ${measured}, and this one sends that again.`
    : `This call ${measured}.`;
}

export function describeReset(reset: {
  principal: string;
  fromDay: string;
  heldCalls: number;
  heldUsd: string;
}): string {
  const { principal, fromDay, heldCalls, heldUsd } = reset;
  const effect =
    heldCalls === 0
      ? 'It releases no held call.'
      : `It releases up to ${formatUsd(heldUsd)}, held for ${formatPlural(heldCalls, 'call')}, which ${principal} then pays.`;
  return `A reset accepts the calls from ${fromDay} on as normal. ${effect}`;
}
