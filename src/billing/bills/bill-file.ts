import { UserError } from '../../common/errors.js';
import { sanitizeBillText } from './formats/labels.js';
import type { BillFile } from './types.js';

const MAX_BILL_CHARACTERS = 100_000_000;

/** Rejects a file that is too large, binary or empty. Returns it with a sanitized name and no BOM. */
export function validateBillFile(file: BillFile): BillFile {
  const name = sanitizeBillText(file.name);
  const text = file.text.replace(/^\uFEFF/, '');
  if (text.length > MAX_BILL_CHARACTERS) {
    throw new UserError(
      'too_large',
      `${name} exceeds the 100 MB limit. Export only the AI services, or split it into several files.`,
    );
  }
  if (text.includes('\0')) {
    throw new UserError(
      'invalid',
      `${name} is not UTF-8 text. Decompress it if it is compressed, or save the spreadsheet as "CSV UTF-8".`,
    );
  }
  if (text.trim() === '') throw new UserError('invalid', `${name} is empty.`);
  return { name, text };
}
