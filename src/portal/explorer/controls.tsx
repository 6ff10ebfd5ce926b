import { X } from 'lucide-react';
import { useId, useState } from 'react';
import { Link, useNavigate } from 'react-router';
import { NO_VALUE_LABEL } from '../../common/spend-labels.js';
import { addDays, type Day } from '../../common/time.js';
import { useApi } from '../api/client.js';
import { getConditionKey, isDay, type ParamChanges, type Selection, toCondition } from './selection.js';

const SUGGESTION_COUNT = 50;

export interface ExplorerProps {
  selection: Selection;
  buildHref(changes: ParamChanges): string;
}

interface RangeFieldsProps {
  from: Day;
  to: Day;
  labels: [first: string, last: string];
  buildHref(from: Day, to: Day): string;
}

/** Shows the last day, where the URL has the day after it. */
export function RangeFields({ from, to, labels, buildHref }: RangeFieldsProps) {
  const navigate = useNavigate();
  const lastDay = addDays(to, -1);
  const setRange = (first: Day, last: Day) =>
    navigate(buildHref(first, addDays(last, 1)), { replace: true, preventScrollReset: true });
  return (
    <>
      <DayField
        label={labels[0]}
        day={from}
        onChange={(day) => (day > lastDay ? setRange(day, day) : setRange(day, lastDay))}
      />
      <DayField
        label={labels[1]}
        day={lastDay}
        onChange={(day) => (day < from ? setRange(day, day) : setRange(from, day))}
      />
    </>
  );
}

/** While a date is typed it passes through other dates, so a typed one is applied when the field loses focus. */
function DayField({ label, day, onChange }: { label: string; day: Day; onChange(day: Day): void }) {
  const [isTyping, setTyping] = useState(false);
  const apply = (value: string) => isDay(value) && value !== day && onChange(value);
  return (
    <label className="field">
      <span className="muted small">{label}</span>
      <input
        key={day}
        type="date"
        defaultValue={day}
        onPointerDown={() => setTyping(false)}
        onKeyDown={(event) => (event.key === 'Enter' ? apply(event.currentTarget.value) : setTyping(true))}
        onChange={(event) => isTyping || apply(event.target.value)}
        onBlur={(event) => apply(event.target.value)}
      />
    </label>
  );
}

interface KeyFieldProps {
  label: string;
  keys: readonly string[];
  value: string;
  emptyLabel?: string;
  onChange(key: string): void;
}

export function KeyField({ label, keys, value, emptyLabel, onChange }: KeyFieldProps) {
  const id = useId();
  return (
    <div className="field">
      <label className="muted small" htmlFor={id}>
        {label}
      </label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value)}>
        {emptyLabel && <option value="">{emptyLabel}</option>}
        {keys.map((key) => (
          <option key={key}>{key}</option>
        ))}
      </select>
    </div>
  );
}

export function FilterForm({ keys, selection, buildHref }: ExplorerProps & { keys: readonly string[] }) {
  const navigate = useNavigate();
  const listId = useId();
  const [key, setKey] = useState('');
  const where = selection.where.filter((condition) => getConditionKey(condition) !== key);
  const input = { ...selection, where, by: [key], limit: SUGGESTION_COUNT, distinct: false };
  const suggestions = useApi('querySpend', input, { enabled: key !== '' }).data?.rows ?? [];

  function addFilter(form: FormData) {
    const condition = toCondition(key, String(form.get('value')).trim());
    navigate(buildHref({ where: [...new Set([...selection.where, condition])] }), { preventScrollReset: true });
    setKey('');
  }
  return (
    <form className="explorer-filter" action={addFilter}>
      <KeyField label="Filter by" keys={keys} value={key} emptyLabel="Choose…" onChange={setKey} />
      {key && (
        <>
          <label className="field">
            <span className="muted small">Value</span>
            <input name="value" list={listId} placeholder={NO_VALUE_LABEL} autoComplete="off" />
          </label>
          <datalist id={listId}>
            {suggestions.map(
              ({ group, otherGroups }) => !otherGroups && group[key] && <option key={group[key]} value={group[key]} />,
            )}
          </datalist>
          <button type="submit" className="button">
            Add filter
          </button>
        </>
      )}
    </form>
  );
}

export function FilterList({ selection: { where }, buildHref }: ExplorerProps) {
  if (where.length === 0) return null;
  return (
    <ul className="row" aria-label="Filters">
      {where.map((condition) => {
        const key = getConditionKey(condition);
        const text = `${key}: ${condition.slice(key.length + 1) || NO_VALUE_LABEL}`;
        return (
          <li key={condition}>
            <Link
              className="button small filter-chip"
              aria-label={`Remove the filter ${text}`}
              to={buildHref({ where: where.filter((other) => other !== condition) })}
            >
              <bdi>{text}</bdi> <X />
            </Link>
          </li>
        );
      })}
    </ul>
  );
}
