import type { Generated } from 'kysely';
import type { Day } from '../common/time.js';

export interface SpendTables {
  spendSegments: {
    id: string;
    seq: Generated<number>;
    windowId: number | null;
    day: Day;
    callCount: number;
    isChecked: Generated<boolean>;
  };
  spendColumns: { segmentId: string; name: string; data: string };
  spendSpikes: { day: Day; principal: string; service: string };
}
