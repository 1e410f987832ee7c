apiVersion: v2
name: taintkeeper
description: Keeps taints and tolerations in step
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
