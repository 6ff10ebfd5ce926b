import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { SOURCE_TYPES } from '../sources/source-types.js';
import { parseDayArgument, parseIntegerArgument } from './command.js';

// The options that `sources` and `check` share.

export const addAddressOptions = (command: Command, isMandatory: boolean): Command =>
  command
    .addOption(new Option('--type <type>', 'the kind of store').choices(SOURCE_TYPES).makeOptionMandatory(isMandatory))
    .addOption(
      new Option('--url <url>', "the store's address; for s3, s3://BUCKET/PREFIX").makeOptionMandatory(isMandatory),
    )
    .option('--endpoint <url>', 'for S3-compatible storage other than AWS')
    .option('--table <name>', 'for clickhouse and signoz: TABLE or DATABASE.TABLE')
    .option('--tenant <id>', 'for tempo and jaeger')
    .option('--principal <name>', 'assign every span of the store to this principal');

export const addAccessOptions = (command: Command): Command =>
  command
    .option('--user <name>', 'the user name, access key id or public key')
    .option('--secret-env <name>', 'the environment variable that holds the password, token or secret key')
    .option('--secret-file <path>', 'the file that holds it', (path) => resolve(path))
    .option('--since <day>', 'the first day on which the store received spans', parseDayArgument)
    .option('--retention-days <number>', 'how long the store keeps spans', parseIntegerArgument);

export const addRangeOptions = (command: Command, isMandatory: boolean): Command =>
  [
    new Option('--from <day>', 'the first day to read, in UTC'),
    new Option('--to <day>', 'the day after the last one to read'),
  ].reduce(
    (parent, option) => parent.addOption(option.argParser(parseDayArgument).makeOptionMandatory(isMandatory)),
    command,
  );
