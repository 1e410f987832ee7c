import selfsigned from 'selfsigned';
import { expect, test } from 'vitest';
import { diagnoseCertificates } from '../../src/diagnosis/certificates.ts';
import { CERTIFICATES } from '../../src/diagnosis/wording/certificates.ts';
import { inspectCertificates } from '../../src/tls/chain.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const HOUR = 3_600_000;
const [GOOD, EXPIRED, EXPIRING, EARLY] = [
  [-9, 9000],
  [-9, -2],
  [-9, 23],
  [3, 9000],
];
const CA = "The CA certificate in the webhook's caBundle";
const LEAF = 'The serving certificate in tk/tls';
const UNTRUSTED = "No CA in the webhook's caBundle verifies the serving certificate in tk/tls.";
const FAULTS: [number[], string][] = [
  [EXPIRED, 'expired 2h ago'],
  [EXPIRING, 'expires in 23h'],
  [EARLY, 'is not valid for another 3h'],
];

async function issue(name, [from, to], ca) {
  const { cert, private: key } = await selfsigned.generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(NOW + from * HOUR),
    notAfterDate: new Date(NOW + to * HOUR),
    extensions: [{ name: 'basicConstraints', cA: name !== 'leaf' }],
    ca,
  });
  return { cert, key };
}

const pem = (pairs) => pairs?.map(({ cert }) => cert).join('\n');
const diagnose = (bundle, chain, isMounted = false) =>
  diagnoseCertificates(
    inspectCertificates(pem(bundle), pem(chain)),
    { namespace: 'tk', name: 'tls', isMounted },
    NOW,
  );
const messages = (bundle, chain) =>
  diagnose(bundle, chain).map((each) => CERTIFICATES[each.type].message(each));

const root = await issue('root', GOOD);
const leaf = await issue('leaf', GOOD, root);

test.each(FAULTS)('a leaf is judged by its own dates, though its CA follows it: %j', async (hours, words) => {
  expect(messages([root], [await issue('leaf', hours, root), root])).toEqual([`${LEAF} ${words}.`]);
});

test.each(FAULTS)('an intermediate counts only where the leaf needs it: %j', async (hours, words) => {
  const middle = await issue('middle', hours, root);
  expect(messages([root], [await issue('leaf', GOOD, middle), middle])).toEqual([
    `An intermediate certificate in tk/tls ${words}.`,
  ]);
  expect(messages([root], [leaf, middle])).toEqual([]);
});

test.each(FAULTS)('a CA counts only where it is the issuer, or the only one: %j', async (hours, words) => {
  const other = await issue('other', hours);
  expect(messages([root, other], [await issue('leaf', GOOD, other)])).toEqual([`${CA} ${words}.`]);
  expect(messages([other, root], [leaf])).toEqual([]);
  expect(messages([other], undefined)).toEqual([`${CA} ${words}.`]);
  expect(messages([other, root], undefined)).toEqual([]);
});

test('intermediates after the leaf verify it in any order, and a missing one does not', async () => {
  const upper = await issue('upper', GOOD, root);
  const lower = await issue('lower', GOOD, upper);
  const served = await issue('leaf', GOOD, lower);
  expect(messages([root], [served, lower, upper])).toEqual([]);
  expect(messages([root], [served, root, upper, lower])).toEqual([]);
  expect(messages([lower], [served])).toEqual([]);
  expect(messages([root], [served, lower])).toEqual([UNTRUSTED]);
});

test('a bundle must hold the issuer itself, not a CA of the same name', async () => {
  expect(messages([await issue('root', GOOD)], [leaf, root])).toEqual([UNTRUSTED]);
});

test('a certificate that is not a CA is no intermediate', async () => {
  expect(messages([root], [await issue('below', GOOD, leaf), leaf])).toEqual([UNTRUSTED]);
});

test('a self-signed certificate that is its own bundle is judged once', async () => {
  const own = await issue('leaf', EXPIRING);
  expect(messages([own], [own])).toEqual([`${LEAF} expires in 23h.`]);
});

test('what is missing or unreadable is named, even with a good CA after it', () => {
  const broken = { cert: '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----' };
  expect(messages([], [leaf])).toEqual([`${CA} is missing or unreadable.`]);
  expect(messages([broken], undefined)).toEqual([`${CA} is missing or unreadable.`]);
  expect(messages([root], [])).toEqual([`${LEAF} is missing or unreadable.`]);
  expect(messages([root], [broken, root])).toEqual([`${LEAF} is missing or unreadable.`]);
});

test('the fix deletes only a Secret that taintkeeper makes again', () => {
  const fix = (isMounted) =>
    diagnose([root], [], isMounted).flatMap((each) => CERTIFICATES[each.type].fix(each));
  expect(fix(false)).toEqual([expect.stringMatching(/^kubectl -n tk delete secret tls /)]);
  expect(fix(true)).toEqual([expect.stringMatching(/^# Renew the certificate in the Secret tk\/tls/)]);
});
