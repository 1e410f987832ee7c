import { expect, test } from 'vitest';
import { proxyFor } from '../../src/kube/proxy.ts';

const proxy = (server, env, proxyUrl?) => proxyFor(new URL(server), proxyUrl, env);

test.each([
  ['api.example.com', '', true],
  ['api.example.com', '*', false],
  ['api.example.com', 'other, Example.com', false],
  ['api.example.com', '*.example.com', false],
  ['api.example.com', 'ample.com', true],
  ['example.com', '.example.com', true],
  ['example.com', 'example.com:443', false],
  ['example.com:6443', 'example.com:443', true],
  ['10.1.2.3', '10.0.0.0/8', false],
  ['10.1.2.3', '10.0.0.0/16,10.0.0.0/99,10.0.0.0/,2.3,::/0', true],
  ['[fd00::1]', 'fd00::/8', false],
  ['[fd00::1]:6443', '[fd00:0::1]:6443', false],
  ['localhost:6443', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('%s with NO_PROXY=%j is proxied: %s', (host, NO_PROXY, isProxied) => {
  expect(!!proxy(`https://${host}`, { HTTPS_PROXY: 'proxy:3128', NO_PROXY })).toBe(isProxied);
});

test("proxy-url comes first, then the variable for the server's scheme, in upper case and then lower", () => {
  const env = { HTTPS_PROXY: 'upper:1', https_proxy: 'lower:1', http_proxy: 'plain:1' };
  expect(proxy('https://api', { ...env, NO_PROXY: '*' }, 'socks5://own:1')).toBe('socks5h://own:1');
  expect(proxy('https://api', env)).toBe('http://upper:1/');
  expect(proxy('https://api', { ...env, HTTPS_PROXY: '' })).toBe('http://lower:1/');
  expect(proxy('http://api', env)).toBe('http://plain:1/');
});

test('a bad proxy address is named without its password', () => {
  expect(() => proxy('https://api', { HTTPS_PROXY: 'ftp://me:secret@proxy' })).toThrow(
    /^HTTPS_PROXY must be [^@]+$/,
  );
});
