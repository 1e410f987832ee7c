// Which proxy leads to a server, by the rules of Go's net/http. npm's proxy-from-env has others: it knows no CIDR
// ranges, proxies loopback, and does not take a domain to cover its subdomains.
import { BlockList, isIP } from 'node:net';
import { UsageError } from '../policy/usage-error.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

const LOOPBACK = ['127.0.0.0/8', '::1'];

function isInRange(host: string, range: string): boolean {
  const [address = '', prefix] = range.split('/');
  const version = isIP(address);
  const most = version === 4 ? 32 : 128;
  const bits = prefix ?? String(most);
  if (!version || version !== isIP(host) || !/^\d+$/.test(bits) || Number(bits) > most) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, Number(bits), family);
  return list.check(host, family);
}

/** Whether one entry of NO_PROXY covers the server. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, name = entry, onlyPort] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (isIP(host)) return isInRange(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function normalise(address: string, source: string): string {
  const url = URL.parse(address.includes('://') ? address : `http://${address}`);
  // The address is not quoted, since it may hold a password.
  if (!url?.hostname || !/^(https?|socks5h?):$/.test(url.protocol))
    throw new UsageError(`${source} must be an http://, https:// or socks5:// address`);
  // Go lets a SOCKS proxy resolve names, which the agent does only for socks5h.
  return url.href.replace(/^socks5:/, 'socks5h:');
}

/** A kubeconfig's `proxy-url` holds for any server. The environment's proxy never does for loopback. */
export function proxyFor(server: URL, proxyUrl: string | undefined, env: Environment): string | undefined {
  if (proxyUrl) return normalise(proxyUrl, "the kubeconfig's proxy-url");
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const [variable, defaultPort] =
    server.protocol === 'https:' ? ['HTTPS_PROXY', '443'] : ['HTTP_PROXY', '80'];
  const host = server.hostname.replace(/^\[(.*)\]$/, '$1');
  if (!read(variable) || host === 'localhost') return undefined;
  const isDirect = [...LOOPBACK, ...read('NO_PROXY').toLowerCase().split(',')].some((entry) =>
    covers(entry.trim(), host, server.port || defaultPort),
  );
  return isDirect ? undefined : normalise(read(variable), variable);
}
