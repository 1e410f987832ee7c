import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { sectionsOf } from './harness/manual.ts';

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true }).map((name) => join(folder, String(name)));
const read = (file) => readFileSync(file, 'utf8');
const prose = (file) => read(file).replaceAll(/^```[^]*?^```/gm, '');
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...filesIn('docs').filter((file) => file.endsWith('.md')),
];

test('every link in the manual leads to a file, and to a heading there', () => {
  const links = PAGES.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
      page,
      file: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(
    links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !sectionsOf(file).has(anchor))),
  ).toEqual([]);
});

test("every finding's reason is in the manual", () => {
  const reasons = filesIn('src/diagnosis/wording').flatMap(
    (file) => read(file).match(/(?<=reason: ')\w+/g) ?? [],
  );
  const manual = PAGES.map(prose).join('');
  expect(reasons.length).toBeGreaterThan(50);
  expect(reasons.filter((reason) => !manual.includes(`\`${reason}\``))).toEqual([]);
});
