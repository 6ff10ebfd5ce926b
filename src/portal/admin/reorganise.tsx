import { formatUsd } from '../../common/money.js';
import { getPeriodAt } from '../../common/time.js';
import { callApi, useApi } from '../api/client.js';
import { usePrincipalNames } from '../ui/filters.js';
import { DialogAction, Input } from '../ui/forms.js';

function DraftTotal({ principal }: { principal: string }) {
  const draft = useApi('getStatement', { principal, period: getPeriodAt(new Date()) }).data;
  return draft && ` This month’s draft is ${formatUsd(draft.totalUsd)}.`;
}

export function RenameOrMergeAction({ principal }: { principal: string }) {
  const names = usePrincipalNames();
  return (
    <DialogAction
      label={
        <>
          Rename or merge<span className="visually-hidden"> {principal}</span>
        </>
      }
      buttonClass="small"
      title={`Rename or merge ${principal}`}
      submitLabel="Bill it under that name"
      onSubmit={(getField) =>
        callApi(names.includes(getField('target')) ? 'mergePrincipal' : 'renamePrincipal', {
          principal,
          target: getField('target'),
        })
      }
    >
      <p className="muted">
        Its charges move in every month that is not closed. Its agents and issued statements do not change.
        <DraftTotal principal={principal} />
      </p>
      <Input
        label="New name"
        name="target"
        list="merge-targets"
        required
        hint="The name of another principal merges the two."
      />
      <datalist id="merge-targets">
        {names
          .filter((name) => name !== principal)
          .map((name) => (
            <option key={name} value={name} />
          ))}
      </datalist>
    </DialogAction>
  );
}
