export { auditWorkflow } from './audit.js';
export { caseWorkflow } from './case.js';
export { periodWorkflow } from './period.js';
export { pricesWorkflow } from './prices.js';
export { reconcileWorkflow } from './reconcile.js';
export { syncWorkflow } from './sync.js';
export { windowWorkflow } from './window.js';
