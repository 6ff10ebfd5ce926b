import type { Bucket } from '../../calls/usage.js';
import type { Day } from '../../common/time.js';
import type { BillLine } from '../bills/types.js';

/** The dimensions of a bill line or ledger cell, for one day or a range of days. */
export type LineDimensions = Pick<BillLine, 'day' | 'model' | 'bucket'> & { lastDay?: Day };

/** The group in which the bill and the ledger are compared. A field is null if the bill is not split by it. */
export interface Coordinates {
  day: Day | null;
  model: string | null;
  bucket: Bucket | null;
}

export const toCoordinatesKey = ({ day, model, bucket }: Coordinates): string => JSON.stringify([day, model, bucket]);

const isLumpSum = ({ day, lastDay = day }: LineDimensions): boolean => lastDay > day;

export const isSearchBucket = (bucket: Bucket | undefined): boolean =>
  bucket === 'webSearch' || bucket === 'fileSearch';

/** Returns a function that maps dimensions to the finest granularity that the provider's cost lines support. */
export function createCoordinatesResolver(costs: readonly BillLine[]): (dimensions: LineDimensions) => Coordinates {
  const chargedLines = costs.filter(({ amount }) => amount !== 0n);
  const modelLines = chargedLines.filter(({ model }) => model !== undefined);
  const modellessLines = chargedLines.filter(({ model }) => model === undefined);
  const lumpSumModels = new Set(modelLines.filter(isLumpSum).map(({ model }) => model));
  const modelDays = new Set(modelLines.map(({ day }) => day));
  // Searches are often billed with no model. If other lines name a model, a non-search line with none is a non-call
  // charge.
  const pooledBuckets = new Set(modellessLines.map(({ bucket }) => bucket).filter(isSearchBucket));
  const totalLines = modellessLines.filter(({ bucket }) => !isSearchBucket(bucket));
  const isMonthlyTotal = modelLines.length === 0 && totalLines.some(isLumpSum);
  const dailyTotalDays = new Set(
    totalLines
      .filter((line) => !isLumpSum(line) && !modelDays.has(line.day) && lumpSumModels.size === 0)
      .map(({ day }) => day),
  );

  function resolveDayAndModel(dimensions: LineDimensions): Coordinates {
    if (isMonthlyTotal) return { day: null, model: null, bucket: null };
    if (dailyTotalDays.has(dimensions.day) && !isLumpSum(dimensions))
      return { day: dimensions.day, model: null, bucket: null };
    return {
      day: isLumpSum(dimensions) || lumpSumModels.has(dimensions.model) ? null : dimensions.day,
      model: dimensions.model ?? null,
      bucket: null,
    };
  }
  const unsplitKeys = new Set(
    chargedLines.filter(({ bucket }) => !bucket).map((line) => toCoordinatesKey(resolveDayAndModel(line))),
  );

  return (dimensions) => {
    const coordinates = resolveDayAndModel(dimensions);
    const bucket = dimensions.bucket ?? null;
    if (pooledBuckets.has(dimensions.bucket)) return { day: coordinates.day, model: null, bucket };
    return unsplitKeys.has(toCoordinatesKey(coordinates)) ? coordinates : { ...coordinates, bucket };
  };
}
