import type { Command } from 'commander';
import { defineCommand } from '../command.js';
import { printResult } from '../output.js';
import { runOperation } from '../session.js';
import { renderVerification, requireVerified } from '../views/verification.js';

export function addVerifyCommand(program: Command): void {
  defineCommand(program, 'verify', 'Check every invariant of the ledger. The exit status is 1 if one fails.', [
    'verify',
    'verify --json | jq .head',
  ]).action(async () => {
    const verification = await runOperation('verify', {});
    await printResult(verification, renderVerification);
    requireVerified(verification);
  });
}
