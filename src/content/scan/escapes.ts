const ESCAPE = /\\{1,4}(?:u([\da-fA-F]{4})|([nrt])|(["/]))/g;

/** Undoes JSON escapes, including in nested JSON, so that `\n` does not prepend an `n` to the next word. */
export function unescapeJson(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (_, code?: string, space?: string, literal?: string) => {
    if (code) return String.fromCharCode(Number.parseInt(code, 16));
    return space ? '\n' : (literal as string);
  });
}
