import { once } from 'node:events';
import { createServer } from 'node:https';
import tls from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { Connection } from '../../src/kube/connection.ts';
import { issueCa, issueServing } from '../../src/tls/issue.ts';

async function serverOnIPv6(certifiedAddress) {
  const ca = await issueCa(Date.now(), 3_600_000);
  const pair = await issueServing(ca, [certifiedAddress], Date.now(), 3_600_000);
  const server = createServer(pair, (request, response) => response.end(`${request.socket.remotePort}`));
  await once(server.listen(0, '::1'), 'listening').catch((error) => {
    throw new Error('This test needs the IPv6 loopback address, ::1.', { cause: error });
  });
  onTestFinished(() => server.close().closeAllConnections());
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'six',
      server: `https://[::1]:${server.address().port}`,
      caData: btoa(ca.cert),
      skipTLSVerify: false,
    },
    { name: 'six' },
  );
  return new KubeClient(new Connection(config));
}

test("an IPv6 API server is reached over one connection, even where Node.js's own check refuses it", async () => {
  const check = vi.spyOn(tls, 'checkServerIdentity').mockReturnValue(new Error('no IPv6 address matches'));
  onTestFinished(() => check.mockRestore());
  const client = await serverOnIPv6('::1');
  expect(await client.get('/port')).toBe(await client.get('/port'));
});

test('a certificate for another IPv6 address is refused', async () => {
  const client = await serverOnIPv6('::2');
  await expect(client.get('/port')).rejects.toThrow('does not match');
});
