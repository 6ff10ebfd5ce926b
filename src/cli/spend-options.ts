import { Option } from 'commander';
import { MAX_SPEND_ROWS } from '../common/report-limit.js';
import { collectRepeated, createPatternParser } from './command.js';
import { isJsonOutput } from './output.js';

const DEFAULT_TEXT_ROWS = 50;

export const createByOption = (description: string): Option =>
  new Option('--by <keys>', `${description}: principal, service, model, provider, day, month or a dimension`).argParser(
    (text: string, previous: string[] = []) => [...previous, ...text.split(',').map((key) => key.trim())],
  );

export const createWhereOption = (): Option =>
  new Option('--where <key=value>', 'only calls with this value, or with none if it is empty; repeatable').argParser(
    collectRepeated(createPatternParser(/^[^=]+=/, 'Expected KEY=VALUE, such as feature=search.')),
  );

/** A table has the first rows, and `--json` has all of them. */
export const resolveRowLimit = (limit: number | undefined): number =>
  limit ?? (isJsonOutput() ? MAX_SPEND_ROWS : DEFAULT_TEXT_ROWS);
