import { useState } from 'react';
import { formatPlural, formatPriceUnit } from '../../common/format.js';
import { getQuoteQuantity } from '../../common/price-units.js';
import type { PriceRule } from '../../pricing/price-rules.js';
import type { Unit } from '../../pricing/types.js';
import { callApi, type OperationInput, type OperationOutput } from '../api/client.js';
import { getUnitLabel } from '../labels.js';
import { DialogAction, type FieldGetter, Input, Select } from '../ui/forms.js';
import { previewPriceChange } from './price-preview.js';

const PRICE_RULE_LABELS = {
  rate: 'A rate for a model',
  discount: 'A discount off list prices',
  alias: 'Another name for a known model',
  file: 'A price file',
};
type PriceRuleKind = keyof typeof PRICE_RULE_LABELS;

const COMMON_UNITS = ['input', 'output', 'cacheRead', 'cacheWrite5m'];
const RULE_FIELDS = ['name', 'provider', 'model', 'host', 'tier', 'aboveTokens', 'percent', 'from', 'until'] as const;

type InitialRule = Partial<Record<(typeof RULE_FIELDS)[number], string | number | undefined>> & {
  kind: PriceRule['kind'];
  prices?: Partial<Record<string, string>>;
};

interface AddPriceProps {
  label: string;
  buttonClass: string;
  initial?: InitialRule;
  /** The rule that the new one replaces. */
  editedId?: number;
}

const renderPriceChange = ({ tracesToRework }: OperationOutput<'putPrices'>) => (
  <p>Saved. The next reconcile run prices {formatPlural(tracesToRework, 'stored trace')} again.</p>
);

export function AddPrice({ label, buttonClass, initial = { kind: 'rate' }, editedId }: AddPriceProps) {
  const [selectedKind, setKind] = useState<PriceRuleKind>(initial.kind);
  const kind = editedId === undefined ? selectedKind : initial.kind;
  const units = [...new Set([...COMMON_UNITS, ...Object.keys(initial.prices ?? {})])] as Unit[];

  /** Field values are sent unvalidated: the API validates the rule and supplies the error message. */
  async function buildChange(getField: FieldGetter, data: FormData): Promise<OperationInput<'putPrices'>> {
    if (kind === 'file') {
      const file = data.get('file') as File;
      return { file: { name: file.name, text: await file.text() } };
    }
    const pickFields = (names: readonly string[]) =>
      Object.fromEntries(names.filter(getField).map((name) => [name, getField(name)]));
    const rule = { kind, ...pickFields(RULE_FIELDS), ...(kind === 'rate' && { prices: pickFields(units) }) };
    return { rules: [rule], remove: editedId === undefined ? [] : [editedId], keepOmittedPrices: true };
  }

  const getFieldProps = (name: (typeof RULE_FIELDS)[number]) => ({ name, defaultValue: initial[name] || undefined });
  const isNewAlias = kind === 'alias' && initial.kind !== 'alias';
  return (
    <DialogAction
      label={label}
      buttonClass={buttonClass}
      title={editedId === undefined ? 'Add a price' : 'Edit a price'}
      submitLabel="Save"
      successContent={renderPriceChange}
      onPreview={async (getField, data) => previewPriceChange(await buildChange(getField, data))}
      onSubmit={async (getField, data) => callApi('putPrices', await buildChange(getField, data))}
    >
      {editedId === undefined && (
        <Select label="What to add" value={kind} onChange={(event) => setKind(event.target.value as PriceRuleKind)}>
          {Object.entries(PRICE_RULE_LABELS).map(([key, text]) => (
            <option key={key} value={key}>
              {text}
            </option>
          ))}
        </Select>
      )}
      {kind === 'file' ? (
        <Input label="Price file, in YAML" name="file" type="file" required />
      ) : (
        <div key={kind} className="fields">
          {kind === 'alias' && (
            <Input
              label="Name in spans"
              name="name"
              defaultValue={isNewAlias ? initial.model : initial.name}
              required
            />
          )}
          <Input label="Provider" {...getFieldProps('provider')} required={kind !== 'alias'} />
          <Input
            label={kind === 'rate' ? 'Model' : 'Model (optional)'}
            name="model"
            defaultValue={isNewAlias ? '' : initial.model}
            required={kind === 'rate'}
          />
          {kind === 'discount' && (
            <Input label="Percent off" {...getFieldProps('percent')} inputMode="decimal" required />
          )}
          {kind === 'rate' &&
            units.map((unit) => (
              <Input
                key={unit}
                label={getUnitLabel(unit)}
                name={unit}
                defaultValue={initial.prices?.[unit]}
                inputMode="decimal"
                placeholder={`$ ${formatPriceUnit(Number(getQuoteQuantity(unit)))}`}
              />
            ))}
          <Input label="From (optional)" {...getFieldProps('from')} type="date" />
          <Input label="Ends before (optional)" {...getFieldProps('until')} type="date" />
          <Input label="Host (optional)" {...getFieldProps('host')} />
          {kind === 'rate' && <Input label="Tier (optional)" {...getFieldProps('tier')} placeholder="standard" />}
          {kind === 'rate' && (
            <Input label="Above tokens (optional)" {...getFieldProps('aboveTokens')} inputMode="numeric" />
          )}
        </div>
      )}
    </DialogAction>
  );
}
