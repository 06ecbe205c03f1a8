# Adds sidesign to the workloads that ask for it with a label. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: sidesign-identity in (shared, per-pod)

  # per-pod needs no patch. Its StatefulSet declares the claim itself, because a
  # patch would replace the claims that are already there.
  - path: shared-identity.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: sidesign-identity=shared

  - path: forward-proxy.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: sidesign-mode=forward-proxy
