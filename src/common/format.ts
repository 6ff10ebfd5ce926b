import { OPERATOR } from './operator.js';

// Formatting shared by the API, the CLI, the statements and the portal.

/** Formats an integer with thousands separators. `Intl` would add its load time to every command. */
export const formatCount = (value: number): string => String(value).replace(/\B(?=(\d{3})+$)/g, ',');

export const formatPlural = (value: number, singular: string, pluralForm = `${singular}s`): string =>
  `${formatCount(value)} ${value === 1 ? singular : pluralForm}`;

export const formatPartyName = (party: string): string => (party === OPERATOR ? 'the operator' : party);

/** The number of units that a price is quoted for, in words. */
export const formatPriceUnit = (per: number): string => (per === 1000 ? 'a thousand' : 'a million');
