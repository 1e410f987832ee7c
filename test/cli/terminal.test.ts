import { expect, onTestFinished, test, vi } from 'vitest';
import { succeed } from '../harness/processes.ts';

/** What follows these lines in the output of a command that was given these flags. */
async function closing(flags, ...lines) {
  vi.resetModules();
  const { say, sayClusterFlags } = await import('../../src/cli/terminal.ts');
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  for (const line of lines) say(line);
  sayClusterFlags(flags);
  return write.mock.calls
    .slice(lines.length)
    .map(([text]) => String(text))
    .join('');
}

test.each([
  '  kubectl taint node n a:NoSchedule-',
  '  helm uninstall a --namespace b',
  'Next:  taintkeeper explain n',
  '# Delete its pods one at a time: kubectl -n shop delete pod web-0',
])('after %j, the last line gives the flags that chose the cluster', async (line) => {
  expect(await closing({ kubeconfig: 'k', context: 'prod' }, line)).toMatch(
    /^# .* --kubeconfig k --context prod .*--kube-context.*\n$/,
  );
});

test.each([
  ['no flag chose the cluster', {}, 'kubectl get nodes'],
  ['no command was printed', { context: 'prod' }, 'someone else; taintkeeper leaves it alone'],
  ['the command has the flags', { context: 'prod' }, 'taintkeeper init --context prod --agent a/b'],
])('there is no such line if %s', async (_, flags, line) => {
  expect(await closing(flags, line)).toBe('');
});

test("a context's name stays text when the flags are pasted", async () => {
  const context = `it's $(echo no) "x"; *`;
  const [, flags] = /add (.*) to each/.exec(await closing({ context }, 'kubectl get nodes'))!;
  expect(await succeed('sh', ['-c', `printf '%s|' ${flags}`])).toBe(`--context|${context}|`);
});
