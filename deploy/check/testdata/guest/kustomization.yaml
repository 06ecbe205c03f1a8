# Static pods for .ci/kubelet. They can name no Secret or claim, so each has its state on the node.
resources: [pods.yaml]
components: [../../../sidecar]
patches:
  - path: agent.yaml
    target: {kind: Pod, labelSelector: sidesign-identity}
