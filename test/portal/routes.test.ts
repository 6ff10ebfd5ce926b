import { expect, test } from 'vitest';
import { operations } from '../../src/api/operations/index.js';
import { ROUTES } from '../../src/portal/api/routes.js';

test("the portal's routes match the server's", () => {
  expect(operations).toMatchObject(ROUTES);
});
