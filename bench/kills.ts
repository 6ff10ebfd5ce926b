// Repeatedly kills each process of a running service under load, and checks that no acknowledged write is lost or
// duplicated.
import { randomInt } from 'node:crypto';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { runKills } from './kills/run.js';

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '12' }, seed: { type: 'string' } } });
const [rounds, seed] = [Number(values.rounds), Number(values.seed ?? randomInt(1e9))];
if (![rounds, seed].every(Number.isInteger))
  throw new Error(`--rounds and --seed must be integers, got ${values.rounds} and ${values.seed}`);

console.log(`Seed ${seed}, ${rounds} rounds.`);
const cli = join(import.meta.dirname, '../src/cli/main.js');
console.table(await runKills({ cli, rounds, seed, log: console.log }));
console.log('Every acknowledged span is billed once, and every acknowledged decision took effect once.');
