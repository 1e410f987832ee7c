// The command line's shape. Each command's code is loaded only when it runs.
import { Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { namespaceName } from '../policy/fields.ts';
import { readSwitchVariables, serveOptions, type ServeFlags } from './serve/flags.ts';
import { sayClusterFlags } from './terminal.ts';
import {
  checkedBy,
  daemonSetNames,
  pastTime,
  release,
  repeated,
  taintKeys,
  explained,
  type Explained,
} from './values.ts';

const GROUP_BY = [
  '--group-by <label>',
  "the node label that names a group (default: the providers' labels)",
] as const;

function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}

function output(...formats: string[]): Option {
  return new Option('-o, --output <format>', 'output format').choices(formats).default(formats[0]);
}

function clusterCommand(
  program: Command,
  name: string,
  description: string,
  formats = ['text', 'json'],
): Command {
  return program
    .command(name)
    .description(description)
    .option('--kubeconfig <file>', 'the kubeconfig file (default: KUBECONFIG, then ~/.kube/config)')
    .option('--context <name>', 'the kubeconfig context')
    .addOption(output(...formats))
    .hook('postAction', (command) => sayClusterFlags(command.opts()));
}

export function createProgram(): Command {
  const program = new Command('taintkeeper')
    .description('Keeps workloads off a node until its agents are Ready, and manages taints and tolerations.')
    .version(manifest.version)
    .addHelpText(
      'after',
      examples('taintkeeper status', 'taintkeeper doctor', 'taintkeeper explain worker-3'),
    )
    .exitOverride();

  const serve = program
    .command('serve')
    .description('Run the webhook and the controllers.')
    .addHelpText('after', examples('taintkeeper serve --operator-pod examples/operator-pod.yaml'))
    .action(async (_, command: Command) => {
      readSwitchVariables(command);
      await (await import('./serve/serve.ts')).serve(command.opts<ServeFlags>());
    });
  for (const option of serveOptions()) serve.addOption(option);

  program
    .command('mutate')
    .description('Patch manifests as the webhook would.')
    .argument('[file...]', 'YAML or JSON files, or - for standard input (default: standard input)')
    .option('--policy <file>', 'use these policies instead of the default ones; repeatable', repeated)
    .option('--operator-pod <file>', "a Pod manifest to use as taintkeeper's own pod")
    .option('--enable-taints', 'also add the tolerations of NodeTaintRules, like serve --enable-taints')
    .option(
      '-n, --namespace <name>',
      'the namespace for objects that have none',
      checkedBy(namespaceName),
      'default',
    )
    .addOption(output('yaml', 'json', 'patch', 'diff'))
    .addHelpText('after', examples('helm template agent ./chart | taintkeeper mutate -o diff'))
    .action(async (files, flags) => (await import('./mutate.ts')).mutate(files, flags));

  clusterCommand(program, 'audit', 'Show which pods started before an agent, and how long nodes wait.')
    .argument(
      '[file...]',
      'a dump of Nodes, Pods and DaemonSets, or - for standard input (default: read the cluster)',
    )
    .option(
      '--agent <namespace/name>',
      'also check this DaemonSet, as if to gate it; repeatable',
      daemonSetNames,
    )
    .option('--since <time>', 'only pods that started since then: 2h, 7d or 2026-01-31T09:00:00Z', pastTime)
    .option(...GROUP_BY)
    .addHelpText(
      'after',
      examples(
        'taintkeeper audit --agent falco/falco --since 24h',
        'kubectl get nodes,pods,daemonsets -A -o json | taintkeeper audit -',
      ),
    )
    .action(async (files, flags) => (await import('./audit.ts')).audit(files, flags));

  clusterCommand(program, 'init', 'Propose policies for the agents and pools that are there.', [
    'yaml',
    'values',
  ])
    .argument('[file...]', 'manifests, or - for standard input (default: read the cluster)')
    .option(...GROUP_BY)
    .option('--agent <namespace/name>', 'also gate this DaemonSet; repeatable', daemonSetNames)
    .option('--all', 'one gate for every DaemonSet in the namespaces that have any')
    .option('--skip <namespace/name>', 'leave this DaemonSet out; repeatable', daemonSetNames)
    .option('--group <name>', 'gate only this NodePool or node group; repeatable', repeated)
    .option('--as-dry-run', 'propose each policy with dryRun: true')
    .addHelpText(
      'after',
      examples(
        'taintkeeper init --agent falco/falco > gates.yaml',
        'taintkeeper init --all --skip monitoring/profiler',
        'taintkeeper init -o values --group canary',
      ),
    )
    .action(async (files, flags) => (await import('./init.ts')).init(files, flags));

  clusterCommand(program, 'simulate', 'Show a new node of each group as Cluster Autoscaler expects it.')
    .argument(
      '[file...]',
      'files with Nodes, DaemonSets and Pods, or - for standard input (default: read the cluster)',
    )
    .option(...GROUP_BY)
    .option('--template', "treat each Node as its group's own template, and not as a running node")
    .option('--policy <file>', 'warn about the taints of the gates in this file; repeatable', repeated)
    .option('--autoscaler-version <version>', "Cluster Autoscaler's version (default: the newest)", release)
    .option('--startup-taint <key>', 'as in Cluster Autoscaler; repeatable', taintKeys)
    .option('--startup-taint-prefix <prefix>', 'as in Cluster Autoscaler 1.36 or later; repeatable', repeated)
    .option('--ignore-taint <key>', 'as in Cluster Autoscaler; repeatable', taintKeys)
    .option('--status-taint <key>', 'as in Cluster Autoscaler; repeatable', taintKeys)
    .option('--force-ds', 'as in Cluster Autoscaler: count DaemonSets that fit but have no pod yet')
    .addHelpText(
      'after',
      examples('taintkeeper simulate --force-ds --startup-taint agent.datadoghq.com/not-ready'),
    )
    .action(async (files, flags) => (await import('./simulate.ts')).simulate(files, flags));

  clusterCommand(program, 'plan', 'Rehearse a new node of each group joining, and a cold start.')
    .argument(
      '[file...]',
      'Nodes, NodePools, workloads and policies, or - for standard input (default: read the cluster)',
    )
    .option('--policy <file>', 'policies to add, or to replace by name; repeatable', repeated)
    .option(...GROUP_BY)
    .option('--timelines', "show each group's timeline, and not only those of the groups that fail")
    .addHelpText(
      'after',
      examples(
        'taintkeeper plan --policy gates.yaml',
        'helm template ./platform | taintkeeper plan - pools.yaml',
      ),
    )
    .action(async (files, flags) => (await import('./plan.ts')).plan(files, flags));

  clusterCommand(
    program,
    'status',
    'Count the nodes at each gate, and name those that wait or have a problem.',
  )
    .addHelpText('after', examples('taintkeeper status -o json'))
    .action(async (flags) => (await import('./status.ts')).status(flags));

  clusterCommand(
    program,
    'explain',
    'Say why a node has each taint, what a gate awaits, or what a pod was given.',
  )
    .argument('<object>', 'NODE, node/NODE, gate/NAME or pod/NAME', explained)
    .option(
      '-n, --namespace <name>',
      "the pod's namespace (default: the kubeconfig context's, then default)",
      checkedBy(namespaceName),
    )
    .addHelpText(
      'after',
      examples(
        'taintkeeper explain worker-3',
        'taintkeeper explain gate/falco',
        'taintkeeper explain pod/web-0 -n shop',
      ),
    )
    .action(async ({ kind, name }: Explained, flags) => {
      if (kind === 'pod') return (await import('./explain-pod.ts')).explain(name, flags);
      if (kind === 'gate') return (await import('./explain-gate.ts')).explain(name, flags);
      return (await import('./explain-node.ts')).explain(name, flags);
    });

  clusterCommand(program, 'doctor', 'Find the silent failures, and print the fix for each.')
    .addHelpText('after', examples('taintkeeper doctor --context staging'))
    .action(async (flags) => (await import('./doctor/doctor.ts')).doctor(flags));

  clusterCommand(
    program,
    'prune',
    'Remove every taint, annotation, condition and finalizer that taintkeeper owns.',
  )
    .option('--dry-run', 'list what would be removed, and change nothing')
    .option('--wait', 'wait up to a minute for the Lease of a stopped leader to expire')
    .option(
      '-n, --namespace <name>',
      'the namespace that taintkeeper was installed in (default: taintkeeper)',
      checkedBy(namespaceName),
    )
    .addHelpText('after', examples('taintkeeper prune --dry-run'))
    .action(async (flags) => (await import('./prune/prune.ts')).prune(flags));

  return program;
}
