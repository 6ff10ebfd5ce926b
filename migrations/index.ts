import type { Migration } from 'kysely/migration';
import * as spans from './001-spans.js';
import * as ledger from './002-ledger.js';
import * as access from './003-access.js';
import * as webhooks from './004-webhooks.js';
import * as billing from './005-billing.js';
import * as windowCosts from './006-window-costs.js';
import * as siteBaselines from './007-site-baselines.js';
import * as gateways from './008-gateways.js';
import * as monthEnd from './009-month-end.js';
import * as spend from './010-spend.js';
import * as people from './011-people.js';
import * as sources from './012-sources.js';

/** In order. A released migration never changes. */
export const migrations: Record<string, Migration> = {
  '001-spans': spans,
  '002-ledger': ledger,
  '003-access': access,
  '004-webhooks': webhooks,
  '005-billing': billing,
  '006-window-costs': windowCosts,
  '007-site-baselines': siteBaselines,
  '008-gateways': gateways,
  '009-month-end': monthEnd,
  '010-spend': spend,
  '011-people': people,
  '012-sources': sources,
};
