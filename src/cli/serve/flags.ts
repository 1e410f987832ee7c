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
      'address to listen on; 127.0.0.1 unless in a pod, where it is every address',
    ),
    new Option('--port <port>', 'HTTPS port').argParser(port).default(8443),
    new Option('--metrics-port <port>', 'plain HTTP port for /healthz, /readyz and /metrics')
      .argParser(port)
      .default(8080),
    new Option('--policy <file>', 'standalone: policies in place of the defaults; repeatable')
      .argParser(repeated)
      .conflicts('kubeconfig'),
    new Option(
      '--operator-pod <file>',
      "standalone: a Pod manifest that stands for taintkeeper's own",
    ).conflicts('kubeconfig'),
    new Option('--cert-dir <dir>', 'standalone: where ca.crt, tls.crt and tls.key are made and kept').default(
      'certs',
    ),
    new Option('--tls-cert <file>', 'your own certificate, reloaded when it changes'),
    new Option('--tls-key <file>', 'its key'),
    new Option('--client-ca <file>', 'require a client certificate from this CA on /mutate'),
    new Option('--kubeconfig <file>', 'join this cluster; outside a pod, none is joined without it'),
    new Option(
      '--namespace <name>',
      "the namespace of taintkeeper's own pod, Service, Secret and Lease",
    ).argParser(checkedBy(namespaceName)),
    nameOption('--pod-name <name>', "taintkeeper's own pod"),
    nameOption(
      '--service-name <name>',
      'the Service that the certificate names; also names the Lease',
    ).default('taintkeeper'),
    nameOption('--secret-name <name>', 'the Secret for the self-made certificates').default(
      'taintkeeper-tls',
    ),
    nameOption('--webhook-name <name>', 'the MutatingWebhookConfiguration').default('taintkeeper'),
    new Option('--enable-taints', 'let NodeTaintRules act; without it they are dry runs'),
    new Option('--replace-nodes', 'let onTimeout: Replace delete Nodes; without it such a gate acts as Keep'),
    new Option('--max-remediations <limit>', 'the most nodes in remediation: a count, or a share rounded up')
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
      'lifetime of a self-made serving certificate',
      '6s',
      '2160h',
    ),
    durationOption('--ca-validity <duration>', 'lifetime of a self-made CA', '20s', '43800h'),
    durationOption('--lease-duration <duration>', 'how long a silent leader keeps the lease', '2s', '15s'),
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
