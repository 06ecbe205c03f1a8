resources: [workloads.yaml]
components: [../../../sidecar]
