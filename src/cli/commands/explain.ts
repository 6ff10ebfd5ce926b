import type { Command } from 'commander';
import { defineCommand, parseSpanIdArgument, parseTraceIdArgument } from '../command.js';
import { printResult } from '../output.js';
import { MAX_PAGE_SIZE, openSession } from '../session.js';
import { renderExplanation } from '../views/call.js';

export function addExplainCommand(program: Command): void {
  defineCommand(program, 'explain', "Show how a trace's calls were priced and billed. Amounts are exact.", [
    'explain 4bf92f3577b34da6a3ce929d0e0e4736',
    'explain 4bf92f3577b34da6a3ce929d0e0e4736 --span 00f067aa0ba902b7',
  ])
    .argument('<trace>', "the trace's id", parseTraceIdArgument)
    .option('--span <id>', 'only the call of this span', parseSpanIdArgument)
    .action(async (traceId: string, { span: spanId }: { span?: string }) => {
      const { call } = await openSession();
      const fetchPage = (cursor?: string) => call('explainTrace', { traceId, spanId, limit: MAX_PAGE_SIZE, cursor });
      const { next, ...trace } = await fetchPage();
      for (let cursor = next; cursor;) {
        const nextPage = await fetchPage(cursor);
        trace.calls.push(...nextPage.calls);
        trace.formerCalls.push(...nextPage.formerCalls);
        cursor = nextPage.next;
      }
      await printResult(trace, renderExplanation);
    });
}
