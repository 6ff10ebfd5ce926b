import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { getPeriodAt, PERIOD_PATTERN, type Period } from '../../common/time.js';
import { useAllPages, useApi } from '../api/client.js';
import { formatPeriod } from '../format.js';
import { useCurrentUser } from '../shell/session.js';
import { QueryResult } from './states.js';

function withParam(params: URLSearchParams, name: string, value: string | undefined): URLSearchParams {
  const updatedParams = new URLSearchParams(params);
  if (value) updatedParams.set(name, value);
  else updatedParams.delete(name);
  return updatedParams;
}

/** State stored in a URL query parameter, so that every view can be linked to. */
export function useParam(name: string, { replace = false } = {}) {
  const [params, setParams] = useSearchParams();
  const setValue = (value: string | undefined) =>
    setParams(withParam(params, name, value), { replace, preventScrollReset: true });
  return [params.get(name) || undefined, setValue] as const;
}

/** One of the keys of `options`. The first is the default. */
export function useOption<Key extends string>(name: string, options: Record<Key, unknown>): Key {
  const [value] = useParam(name);
  const keys = Object.keys(options) as Key[];
  return keys.find((key) => key === value) ?? (keys[0] as Key);
}

export function Tabs({ name, label, options }: { name: string; label: string; options: Record<string, string> }) {
  const [params] = useSearchParams();
  const current = useOption(name, options);
  return (
    <nav className="tabs" aria-label={label}>
      {Object.entries(options).map(([key, text]) => (
        <Link
          key={key}
          to={`?${withParam(params, name, key)}`}
          preventScrollReset
          aria-current={key === current ? 'page' : undefined}
        >
          {text}
        </Link>
      ))}
    </nav>
  );
}

interface PickerProps {
  name: string;
  label: string;
  options: (readonly [value: string, text: string])[];
  /** The selected value when the URL parameter is absent. */
  defaultValue?: string;
}

export function Picker({ name, label, options, defaultValue = '' }: PickerProps) {
  const [value = defaultValue, setValue] = useParam(name);
  return (
    <select className="picker" aria-label={label} value={value} onChange={(event) => setValue(event.target.value)}>
      {options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** The names of all principals. Empty unless the user sees them all. */
export function usePrincipalNames(): string[] {
  const { data = [] } = useAllPages('listPrincipals', {}, { enabled: useCurrentUser().seesAll });
  return data.map(({ name }) => name);
}

/**
 * The principal whose data is shown: the `principal` URL parameter, else the signed-in principal, else undefined for
 * all.
 */
export function useScope(): string | undefined {
  const { principal } = useCurrentUser();
  return useParam('principal')[0] ?? principal;
}

export function PrincipalPicker() {
  const names = usePrincipalNames();
  if (!useCurrentUser().seesAll) return null;
  const options = names.map((name) => [name, name] as const);
  return <Picker name="principal" label="Principal" options={[['', 'All principals'], ...options]} />;
}

interface WithPeriodProps {
  /** Default to the latest month that has ended. */
  ended?: boolean;
  children(period: Period, picker: ReactNode): ReactNode;
}

/** Passes `children` the `period` URL parameter, or else the user's latest month with calls that has started, and a picker to change it. */
export function WithPeriod({ ended = false, children }: WithPeriodProps) {
  const [periodParam = ''] = useParam('period');
  return (
    <QueryResult query={useApi('listPeriods', {})}>
      {({ items }) => {
        const startedItems = items.filter((item) => item.period <= getPeriodAt(new Date()));
        const defaultPeriod =
          startedItems.find(({ hasCalls, status }) => hasCalls && !(ended && status === 'open')) ??
          startedItems[0] ??
          items.at(-1);
        const period = PERIOD_PATTERN.test(periodParam) ? periodParam : (defaultPeriod?.period as Period);
        const periods = [...new Set([period, ...items.map((item) => item.period)])].sort().reverse();
        const options = periods.map((value) => [value, formatPeriod(value)] as const);
        return children(period, <Picker name="period" label="Month" options={options} defaultValue={period} />);
      }}
    </QueryResult>
  );
}

/** For lists that cover every month unless one is chosen. */
export function MonthFilter() {
  const months = useApi('listPeriods', {}).data?.items.map(({ period }) => [period, formatPeriod(period)] as const);
  return <Picker name="period" label="Month" options={[['', 'All months'], ...(months ?? [])]} />;
}
