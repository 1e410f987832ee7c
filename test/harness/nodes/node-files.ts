// The configuration in a node's folder. Nothing in it uses a cgroup, so limits are not enforced.
import { join } from 'node:path';
import { RUNTIME } from './prerequisites.ts';

export const BUSYBOX = 'localhost/busybox:latest';

export function nodeFiles(home, podRange) {
  return {
    // A rootless runc carries on when it cannot write cgroups.
    'runc.sh': '#!/bin/sh\nexec runc --rootless=true "$@"\n',
    'containerd.toml': `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${BUSYBOX}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${join(RUNTIME, 'usr/lib/cni')}"
conf_dir = "${home}/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "${home}/runc.sh" }
`,
    'cni/pods.conflist': JSON.stringify({
      cniVersion: '0.4.0',
      name: 'pods',
      plugins: [
        {
          type: 'ptp',
          ipam: {
            type: 'host-local',
            subnet: podRange,
            dataDir: '/run/containerd/ipam',
            routes: [{ dst: '0.0.0.0/0' }],
          },
        },
      ],
    }),
    'kubelet.json': JSON.stringify({
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      failSwapOn: false,
      oomScoreAdj: 0,
      evictionHard: { 'nodefs.available': '0%' },
      imageGCHighThresholdPercent: 100,
      makeIPTablesUtilChains: false,
      resolvConf: '',
      staticPodPath: `${home}/static-pods`,
      volumePluginDir: '/var/lib/volume-plugins',
      // So that `kubectl logs` works.
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: 'AlwaysAllow' },
    }),
  };
}
