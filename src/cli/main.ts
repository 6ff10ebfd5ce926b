#!/usr/bin/env node
import { enableCompileCache } from 'node:module';
import { join } from 'node:path';
import { CommanderError } from 'commander';
import { UserError } from '../common/errors.js';
import { getCacheDirectory } from '../embedded/directories.js';
import { runAndExit } from './lifecycle.js';
import { createProgram } from './program.js';

// Compiling modules is a large part of the run time of a short command.
enableCompileCache(join(getCacheDirectory(), 'compiled'));

await runAndExit(async () => {
  try {
    await createProgram().parseAsync(process.argv.length > 2 ? process.argv : [...process.argv, '--help']);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return;
    const message = error.code === 'commander.help' ? 'Specify one of the commands above.' : error.message;
    throw new UserError('invalid', message.replace(/^error: /, ''));
  }
});
