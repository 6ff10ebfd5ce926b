// Backward compatibility with the data and histories of each release. `npm run fixtures` records the current version.
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { Worker } from '@temporalio/worker';
import { describe, expect, test } from 'vitest';
import { createCaseActivities } from '../../src/activities/cases.js';
import { listStatements } from '../../src/billing/statements/statement-service.js';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import { storeDecision } from '../../src/cases/decision-service.js';
import { openDatabase } from '../../src/ledger/bootstrap-service.js';
import { createWindows } from '../../src/reconciliation/window-planning-service.js';
import { listUnpostedWindows } from '../../src/reconciliation/window-repository.js';
import { createWindowSteps } from '../../src/reconciliation/window-service.js';
import { loadReport } from '../../src/reporting/report-service.js';
import { findSettings } from '../../src/settings/settings-repository.js';
import { DEFAULT_SETTINGS } from '../../src/settings/settings-schema.js';
import { installRuntime, WORKFLOW_BUNDLE } from '../../src/workers/worker.js';
import * as workflows from '../../src/workflows/index.js';
import { setDiscount } from '../support/ledger-test.js';
import { createDatabase, hasRealPostgres, runQuery } from '../support/services.js';

const RELEASES = new URL('../fixtures/releases/', import.meta.url);
/** The workflows that a release did not have, and so has no history of. */
const ADDED_AFTER_RELEASE = { '0.1.0': ['pricesWorkflow', 'syncWorkflow'] };

describe.each(readdirSync(RELEASES))('release %s', (version) => {
  const readFixture = (name: string) => readFileSync(new URL(`${version}/${name}`, RELEASES));
  const histories = gunzipSync(readFixture('histories.json.gz')).toString();
  const dump = gunzipSync(readFixture('database.sql.gz')).toString();

  test('its workflow histories replay', async () => {
    const recorded = JSON.parse(histories);
    const releasedTypes = Object.keys(workflows).filter((type) => !ADDED_AFTER_RELEASE[version]?.includes(type));
    expect(new Set(recorded.map(({ type }) => type))).toEqual(new Set(releasedTypes));
    expect(recorded).toContainEqual(expect.objectContaining({ type: 'caseWorkflow', status: 'RUNNING' }));
    installRuntime();
    const errors = [];
    for await (const { error } of Worker.runReplayHistories(
      { workflowBundle: { codePath: WORKFLOW_BUNDLE } },
      recorded,
    )) {
      errors.push(error);
    }
    expect(errors).toEqual(recorded.map(() => undefined));
  });

  test.skipIf(!hasRealPostgres)(
    'its database migrates with an unchanged report, and accepts decisions and repricing',
    async () => {
      const { url, drop } = await createDatabase();
      await runQuery(url, dump);
      const db = await openDatabase({ databaseUrl: url });
      const findViolations = async () => (await verifyAllInvariants(db)).checks.flatMap((check) => check.faults);
      try {
        const { report, statements } = JSON.parse(readFixture('expected.json').toString());
        expect(await loadReport(db)).toMatchObject(report);
        expect(await findViolations()).toEqual([]);
        expect((await findSettings(db, 1)).settings.attribution.learnBaselines).toBe(false);
        expect((await findSettings(db)).settings.attribution.learnBaselines).toBe(true);

        await storeDecision(db, {
          id: 'a',
          caseId: 'C3',
          revision: 2,
          action: 'accept',
          as: 'retriever',
          actor: 'test',
        });
        expect(await createCaseActivities({ db }).settleIfDecided('C3')).toMatchObject({ state: 'settled' });
        await setDiscount(db, 0);
        await createWindows(db, { everything: true, pendingBy: 'infinity', settings: DEFAULT_SETTINGS.reconcile });
        for (const { id } of await listUnpostedWindows(db, 10)) await createWindowSteps(db).classifyAndPost(id);
        const { billedUsd } = await loadReport(db);
        expect(billedUsd).toEqual({ author: '0.1175', editor: '0.165', retriever: '0.245', writer: '0.01' });
        expect(await listStatements(db, '2025-11')).toMatchObject(statements);
        expect(await findViolations()).toEqual([]);
      } finally {
        await db.destroy();
        await drop();
      }
    },
  );

  test('its fixtures contain no host names or local paths', () => {
    expect(histories + dump).not.toMatch(/\d@\w|file:\/\/|node_modules|\/(home|tmp|Users)\//);
  });
});
