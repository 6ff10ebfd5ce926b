import type { Command } from 'commander';
import { defineCommand } from '../command.js';
import { requireReadableFiles } from '../files.js';
import { printUnlessJson } from '../output.js';
import { dim } from '../text.js';

export function addDemoCommand(program: Command): void {
  defineCommand(
    program,
    'demo [files...]',
    'Run the whole process on a sample month, or on your files. It starts its own Postgres and Temporal, and deletes their state on exit.',
    ['demo', 'demo --keep', 'demo traces.jsonl'],
  )
    .option('--keep', 'keep running, and serve the portal and the Temporal UI')
    .action(async (files: string[], { keep = false }: { keep?: boolean }) => {
      await requireReadableFiles(files);
      await printUnlessJson(dim('Starting an ephemeral Postgres and Temporal…'));
      const { openLedger } = await import('../local-ledger.js');
      const [ledger, { runDemo }] = await Promise.all([
        openLedger({ state: 'ephemeral', temporal: true }),
        import('../demo-runner.js'),
        files.length === 0 && import('../../demo/scenario.js'),
      ]);
      await runDemo(ledger, files, keep);
    });
}
