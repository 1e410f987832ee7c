import { expect, test } from 'vitest';
import { verifies } from '../../src/tls/pem.ts';
import { bundleOf, nextStep, observeBundle, shouldServe } from '../../src/tls/rotation.ts';
import { readAuthority, writeAuthority } from '../../src/tls/secret-format.ts';
import { takeStep } from '../../src/tls/steps.ts';

const HOUR = 3_600_000;
const START = Date.parse('2030-01-01T00:00:00Z');
const wanted = { names: ['a.b.svc'], lifetimes: { caMs: 30 * HOUR, servingMs: 12 * HOUR } };
const unpublished = { bundle: '', since: 0 };
const fresh = () => takeStep('create', readAuthority(), unpublished, wanted, START);

test('through a CA rotation, a bundle and a certificate that are one step apart still verify', async () => {
  let authority = await fresh();
  let published = { bundle: bundleOf(authority), since: START };
  const steps: string[] = [];
  for (let now = START; now < START + 26 * HOUR; now += HOUR / 4) {
    const step = nextStep(authority, published, wanted, now);
    if (!step) continue;
    steps.push(step);
    const next = readAuthority(writeAuthority(await takeStep(step, authority, published, wanted, now)));
    expect(verifies(published.bundle, next.serving.cert, now)).toBe(true);
    expect(verifies(bundleOf(next), authority.serving.cert, now)).toBe(true);
    authority = next;
    if (bundleOf(next) !== published.bundle) published = { bundle: bundleOf(next), since: now };
  }
  expect(steps).toEqual(['renew-serving', 'renew-serving', 'add-next-ca', 'switch-ca', 'drop-retired']);
});

test('the CA is not switched while its successor is unpublished', async () => {
  const now = START + 3 * HOUR;
  const authority = await takeStep('add-next-ca', await fresh(), unpublished, wanted, START);
  expect(nextStep(authority, { bundle: authority.ca.cert, since: START }, wanted, now)).toBeUndefined();
  expect(nextStep(authority, { bundle: bundleOf(authority), since: START }, wanted, now)).toBe('switch-ca');
});

test('what is corrupt, expired or for another name is made anew', async () => {
  const good = await fresh();
  const step = (authority, now = START, names = wanted.names) =>
    nextStep(authority, unpublished, { ...wanted, names }, now);
  expect(step(good)).toBeUndefined();
  expect(step({ ...good, ca: { ...good.ca, key: 'junk' } })).toBe('create');
  expect(step(good, START + 31 * HOUR)).toBe('create');
  expect(step({ ...good, serving: { ...good.serving, key: good.ca.key } })).toBe('renew-serving');
  expect(step(good, START, ['other.svc'])).toBe('renew-serving');
});

test("after a switch of CA, a replica takes up the new certificate at once, as both CAs' trust has spread", async () => {
  const before = await takeStep('add-next-ca', await fresh(), unpublished, wanted, START);
  const published = observeBundle(unpublished, bundleOf(before), START);
  const now = START + 3 * HOUR;
  const after = await takeStep('switch-ca', before, published, wanted, now);
  const reordered = observeBundle(published, bundleOf(after), now);
  expect(shouldServe(after.serving.cert, before.serving.cert, reordered, wanted.lifetimes, now)).toBe(true);
});
