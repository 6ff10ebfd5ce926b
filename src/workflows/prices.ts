import { setCurrentDetails } from '@temporalio/workflow';
import { priceActivities } from './activities.js';

const { updateCatalogue } = priceActivities;

/** Downloads the price catalogue and adopts it if it changed. The next reconcile run prices what it covers. */
export async function pricesWorkflow(): Promise<{ version: string; adopted: boolean }> {
  const { version, adopted, warnings } = await updateCatalogue();
  setCurrentDetails([adopted ? `Adopted ${version}.` : `${version} is already active.`, ...warnings].join(' '));
  return { version, adopted };
}
