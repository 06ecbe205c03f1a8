apiVersion: v2
name: sidesign
description: One signing proxy for a fleet of agents, with workload identity, rules and quota shares
type: application
version: 0.4.0
kubeVersion: ">=1.27.0-0"
