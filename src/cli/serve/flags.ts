import { Option, type Command } from 'commander';
import { durationMs, formatDuration } from '../../policy/duration.ts';
import { namespaceName, objectName } from '../../policy/fields.ts';
import type { NodeLimit } from '../../policy/node-limit.ts';
import { UsageError } from '../../policy/usage-error.ts';
import { DEFAULT_SETTINGS } from '../../model/view.ts';
import { checkedBy, durationOfAtLeast, limit, port, repeated } from '../values.ts';

/** Durations are in milliseconds. */
export interface ServeFlags {
  host?: string;
  port: number;
  metricsPort: number;
  policy?: string[];
  operatorPod?: string;
  certDir: string;
  tlsCert?: string;
  tlsKey?: string;
  clientCa?: string;
  kubeconfig?: string;
  namespace?: string;
  podName?: string;
  serviceName: string;
  secretName: string;
  webhookName: string;
  enableTaints?: boolean;
  replaceNodes?: boolean;
  maxRemediations: NodeLimit;
  budgetRest: number;
  repair: boolean;
  certValidity: number;
  caValidity: number;
  leaseDuration: number;
  watchTimeout: number;
  requestTimeout: number;
  shutdownDelay?: number;
  logLevel: string;
}

function durationOption(flags: string, description: string, minimum: string, fallback: string): Option {
  return new Option(flags, description)
    .argParser(durationOfAtLeast(minimum))
    .default(durationMs(fallback), fallback);
}

function nameOption(flags: string, description: string): Option {
  return new Option(flags, description).argParser(checkedBy(objectName));
}

function variableFor(option: Option): string {
  return `TAINTKEEPER_${option.name().replaceAll('-', '_').toUpperCase()}`;
}

export function serveOptions(): Option[] {
  const options = [
    new Option(
      '--host <address>',
      'address to listen on (default: all addresses in a pod, otherwise 127.0.0.1)',
    ),
    new Option('--port <port>', 'HTTPS port').argParser(port).default(8443),
    new Option('--metrics-port <port>', 'plain HTTP port for /healthz, /readyz and /metrics')
      .argParser(port)
      .default(8080),
    new Option(
      '--policy <file>',
      'without a cluster: use these policies instead of the default ones; repeatable',
    )
      .argParser(repeated)
      .conflicts('kubeconfig'),
    new Option(
      '--operator-pod <file>',
      "without a cluster: a Pod manifest to use as taintkeeper's own pod",
    ).conflicts('kubeconfig'),
    new Option(
      '--cert-dir <dir>',
      'without a cluster: the folder in which to create ca.crt, tls.crt and tls.key',
    ).default('certs'),
    new Option('--tls-cert <file>', 'your own certificate, reloaded when it changes'),
    new Option('--tls-key <file>', 'the private key for --tls-cert'),
    new Option('--client-ca <file>', 'require a client certificate from this CA on /mutate'),
    new Option(
      '--kubeconfig <file>',
      'connect to this cluster; outside a pod, serve runs without a cluster unless you give this',
    ),
    new Option(
      '--namespace <name>',
      "the namespace of taintkeeper's own pod, Service, Secret and Lease",
    ).argParser(checkedBy(namespaceName)),
    nameOption('--pod-name <name>', "the name of taintkeeper's own pod"),
    nameOption(
      '--service-name <name>',
      "the name of the webhook's Service, also used for the certificate and the Lease",
    ).default('taintkeeper'),
    nameOption('--secret-name <name>', 'the Secret for the certificates that taintkeeper generates').default(
      'taintkeeper-tls',
    ),
    nameOption('--webhook-name <name>', 'the MutatingWebhookConfiguration').default('taintkeeper'),
    new Option('--enable-taints', 'let NodeTaintRules taint nodes; without it they are dry runs'),
    new Option('--replace-nodes', 'let onTimeout: Replace delete Nodes; without it such a gate acts as Keep'),
    new Option(
      '--max-remediations <limit>',
      'the most nodes in remediation at once: a number, or a percentage (rounded up)',
    )
      .argParser(limit)
      .default(DEFAULT_SETTINGS.maxRemediations),
    durationOption(
      '--budget-rest <duration>',
      "how long after a node loses a rule's NoExecute taint another may take its place",
      '0s',
      formatDuration(DEFAULT_SETTINGS.budgetRestMs),
    ),
    new Option('--no-repair', 'only report DaemonSets that lack a toleration'),
    durationOption(
      '--cert-validity <duration>',
      'lifetime of a generated serving certificate',
      '6s',
      '2160h',
    ),
    durationOption('--ca-validity <duration>', 'lifetime of a generated CA', '20s', '43800h'),
    durationOption(
      '--lease-duration <duration>',
      'how long a leader keeps the Lease after it stops renewing it',
      '2s',
      '15s',
    ),
    durationOption(
      '--watch-timeout <duration>',
      'how often each watch is restarted, in case it has gone silent',
      '1s',
      '30s',
    ),
    durationOption(
      '--request-timeout <duration>',
      'how long a client may take to send a request',
      '100ms',
      '10s',
    ),
    new Option(
      '--shutdown-delay <duration>',
      'how long to keep serving after SIGTERM; 5s in a cluster, else 0s',
    ).argParser(durationOfAtLeast('0s')),
    new Option('--log-level <level>', 'least severe level to log')
      .choices(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'])
      .default('info'),
  ];
  return options.map((option) => (option.required ? option.env(variableFor(option)) : option));
}

/** Commander would take any value, `false` included, as turning a switch on. */
export function readSwitchVariables(command: Command): void {
  for (const option of command.options.filter(({ required }) => !required)) {
    const variable = variableFor(option);
    const value = process.env[variable];
    if (!value || command.getOptionValueSource(option.attributeName()) === 'cli') continue;
    if (!/^(true|false|1|0)$/i.test(value))
      throw new UsageError(`${variable} must be true or false, not ${JSON.stringify(value)}`);
    command.setOptionValue(option.attributeName(), /^(true|1)$/i.test(value) !== option.negate);
  }
}
