// The fixtures of `plan`, and what becomes of each. The control plane is held to the same.
export const CASES = {
  'external-gate-and-pools': {
    outcomes: { 'other-value': 'opens, cni opens', windows: 'opens', 'windows-tainted': 'stuck, cni stuck' },
    problems: ['NoAgent'],
    notes: ['NodePoolTaintsWrong', 'NodePoolTaintsWrong'],
    rolls: [],
  },
  'labeller-behind-the-gate': {
    outcomes: { gpu: 'times-out, gpu times-out' },
    problems: ['NoAgent'],
    notes: ['LabelUnseen'],
    rolls: [],
  },
  'node-without-agent': {
    outcomes: { linux: 'opens, sensor opens', windows: 'stuck, sensor stuck' },
    problems: ['NoAgent'],
    notes: [],
    rolls: [],
  },
  'order-not-kept': {
    outcomes: { worker: 'opens, cni opens, disk opens' },
    problems: [],
    notes: ['OrderNotKept', 'TaintUnseen'],
    rolls: ['default/metrics'],
  },
  'placement-rolls-nothing': { outcomes: { system: 'opens' }, problems: [], notes: [], rolls: [] },
  'remediation-of-own-node': { outcomes: { 'system-2': 'opens' }, problems: [], notes: [], rolls: [] },
  'remediation-beside-a-gate': {
    outcomes: { 'worker-2': 'opens, sensor opens' },
    problems: [],
    notes: [],
    rolls: [],
  },
  'rule-keeps-agent-off': {
    outcomes: { accel: 'stuck, sensor stuck' },
    problems: ['NoAgent'],
    notes: [],
    rolls: [],
  },
};
