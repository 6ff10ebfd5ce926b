import { Plus } from 'lucide-react';
import { useState } from 'react';
import { formatExactUsd, parseUsd, sumMoney } from '../../common/money.js';
import { OPERATOR } from '../../common/operator.js';
import { parseAmountInput, requireAmount } from '../amounts.js';
import { usePrincipalNames } from '../ui/filters.js';
import { Input, Select } from '../ui/forms.js';
import type { Case } from './status.js';

export function readPayers(data: FormData) {
  const amounts = data.getAll('pays').map(String);
  return data
    .getAll('payer')
    .flatMap((principal, index) =>
      amounts[index] ? { principal: String(principal), usd: requireAmount(amounts[index]) } : [],
    );
}

/** The form fields of a ruling that divides the held amount. */
export function PayerFields({ caseDetail: { emitter, respondent, heldUsd } }: { caseDetail: Case }) {
  const [amounts, setAmounts] = useState(['']);
  const payerNames = [...new Set([respondent, OPERATOR, ...usePrincipalNames()])].filter((name) => name !== emitter);
  const remainder = parseUsd(heldUsd) - sumMoney(amounts.map((text) => parseAmountInput(text) ?? 0n));
  return (
    <div className="stack tight">
      {amounts.map((amount, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: rows are only added, at the end
        <div key={index} className="pair">
          <Select label={`Payer ${index + 1}`} name="payer" defaultValue={payerNames[index]}>
            {payerNames.map((name) => (
              <option key={name} value={name}>
                {name === OPERATOR ? 'Operator' : name}
              </option>
            ))}
          </Select>
          <Input
            label="Pays, in dollars"
            name="pays"
            inputMode="decimal"
            required={index === 0}
            value={amount}
            onChange={(event) => setAmounts(amounts.with(index, event.target.value))}
          />
        </div>
      ))}
      <div className="row space-between">
        <button
          type="button"
          className="button small"
          disabled={amounts.length >= payerNames.length}
          onClick={() => setAmounts([...amounts, ''])}
        >
          <Plus /> Add a payer
        </button>
        <span className="muted small" role="status">
          {remainder < 0n
            ? `${formatExactUsd(-remainder)} more than is held`
            : `${emitter} pays the other ${formatExactUsd(remainder)}`}
        </span>
      </div>
    </div>
  );
}
