import { execFileSync } from 'node:child_process';
import { scratchFolder } from './processes.ts';

/** Tests run the program as users get it. Workers are killed without a goodbye, so their files share one folder. */
export function setup() {
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
  const { path, remove } = scratchFolder();
  process.env.TMPDIR = path;
  return remove;
}
