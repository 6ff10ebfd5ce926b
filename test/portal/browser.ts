import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { verifyAllInvariants } from '../../src/billing/verification-service.js';
import type { Span } from '../../src/formats/span.js';
import { importBatches } from '../../src/ingest/import-service.js';
import { loadReport } from '../../src/reporting/report-service.js';
import { createServiceLedger } from '../service/support.js';
import { hasRealPostgres } from '../support/services.js';

const candidatePaths = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
  (process.env.PATH ?? '').split(delimiter).map((directory) => join(directory, name)),
);
const executablePath = process.env.SPANLEDGER_CHROMIUM ?? candidatePaths.find((file) => existsSync(file));

if (executablePath === undefined) {
  const errorMessage = 'No Chromium was found. Put it on PATH, or name it in SPANLEDGER_CHROMIUM.';
  if (process.env.CI === 'true') throw new Error(`Browser tests cannot be skipped when CI=true. ${errorMessage}`);
  process.stderr.write(`The portal's browser tests are skipped. ${errorMessage}\n`);
}

export const browserTest = test.skipIf(executablePath === undefined || !hasRealPostgres);

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/**
 * Opens a page in a new browser context. The test fails on an uncaught error, a content security policy violation or a
 * cross-origin request.
 */
async function createPage(origin: string, providerOrigin?: string): Promise<Page> {
  // Playwright turns off Chromium's own background traffic.
  browser ??= chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const context = await (await browser).newContext({ baseURL: origin });
  context.setDefaultTimeout(45_000);
  const errors: string[] = [];
  await context.route(
    (url) => url.origin !== origin && url.origin !== providerOrigin,
    (route) => {
      errors.push(`A request to ${route.request().url()}`);
      return route.abort();
    },
  );
  await context.exposeFunction('reportViolation', (directive: string) => errors.push(`A violation of ${directive}`));
  await context.addInitScript(
    "addEventListener('securitypolicyviolation', (e) => reportViolation(e.violatedDirective))",
  );
  // The portal shares code with the server, which may use these methods. The oldest supported browsers lack them.
  await context.addInitScript(
    'for (const { prototype } of [Map, WeakMap]) { delete prototype.getOrInsert; delete prototype.getOrInsertComputed; }',
  );
  context.on('weberror', (error) => errors.push(String(error.error())));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  return context.newPage();
}

/** Starts the built `serve` on a new ledger that reconciles only on request. */
export async function openPortal(spans: Span[] = [], env: NodeJS.ProcessEnv = {}) {
  const ledger = await createServiceLedger();
  await ledger.configure('reconcile', { everySeconds: 3600 });
  const [server, operatorKey] = await Promise.all([ledger.serve(env), ledger.createKey('operator')]);
  const api = (path: string, body?: object) => server.callApi(operatorKey, path, body);

  async function importAndReconcile(additionalSpans: Span[]) {
    await importBatches(ledger.db, [{ spans: additionalSpans, logs: [], deadLetters: [] }]);
    await api('/reconcile', {});
  }
  if (spans.length > 0) await importAndReconcile(spans);

  return {
    ...ledger,
    server,
    api,
    importAndReconcile,
    openAnonymousPage: () => createPage(server.web, env.SPANLEDGER_OIDC_ISSUER),
    /** Opens a sign-in link as `principal`, or as the operator if it is undefined. */
    async signIn(principal?: string, path = '/') {
      const page = await createPage(server.web);
      await page.goto(`${path}#key=${principal ? await ledger.createKey('principal', principal) : operatorKey}`);
      await page.getByRole('button', { name: 'Skip to the content' }).waitFor();
      return page;
    },
    /** Verifies the ledger and returns its report. */
    async getVerifiedReport() {
      expect((await verifyAllInvariants(ledger.db)).checks.flatMap(({ faults: errors }) => errors)).toEqual([]);
      return loadReport(ledger.db);
    },
  };
}

type LocatorRoot = Page | Locator;

export const clickButton = (root: LocatorRoot, name: string) => root.getByRole('button', { name, exact: true }).click();
export const clickLink = (root: LocatorRoot, name: string | RegExp) => root.getByRole('link', { name }).first().click();
export const selectRadio = (root: LocatorRoot, name: string) => root.getByRole('radio', { name, exact: true }).check();
export const waitForText = (root: LocatorRoot, text: string | RegExp) => root.getByText(text).first().waitFor();

/** Waits until a view has its heading, its data and its charts. */
export async function waitForPageLoad(page: Page) {
  await page.locator('h1').waitFor();
  await page.locator('.loading, .chart:empty, .flows:empty').first().waitFor({ state: 'detached' });
}
