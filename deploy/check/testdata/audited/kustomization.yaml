namePrefix: team-
resources: [workloads.yaml]
components: [../../../sidecar]
configMapGenerator:
  - {name: settings, literals: [setting=generated]}
