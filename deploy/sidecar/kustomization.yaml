# Adds sidesign to the workloads that ask for it with a label. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  # A Pod and a CronJob keep their containers at other paths. They take a ReplicaSet's
  # shape until the last patches, so that one set of files serves every kind.
  - target: {kind: Pod, labelSelector: sidesign-identity}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /apiVersion, value: apps/v1}
      - {op: replace, path: /kind, value: ReplicaSet}
      - {op: add, path: /metadata/labels/sidesign-was, value: Pod}
      - {op: move, from: /spec, path: /pod}
      - {op: add, path: /spec, value: {template: {}}}
      - {op: move, from: /pod, path: /spec/template/spec}

  - target: {kind: CronJob, labelSelector: sidesign-identity}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /apiVersion, value: apps/v1}
      - {op: replace, path: /kind, value: ReplicaSet}
      - {op: add, path: /metadata/labels/sidesign-was, value: CronJob}
      - {op: move, from: /spec/jobTemplate/spec/template, path: /spec/template}

  - path: sidecar.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity in (relay, shared, per-pod)

  # Without SIDESIGN_SIDECAR_URL, a hook in the pod would make a key of its own. Only a merge can add to a list
  # that may be missing, and a merge needs the container's name, so the first container borrows a known one.
  - target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity in (relay, shared, per-pod)
    patch: |
      - {op: move, from: /spec/template/spec/containers/0/name, path: /spec/sidesign-name}
      - {op: add, path: /spec/template/spec/containers/0/name, value: sidesign-first}

  - path: sidecar-url.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity in (relay, shared, per-pod)

  - target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity in (relay, shared, per-pod)
    patch: |
      - {op: move, from: /spec/sidesign-name, path: /spec/template/spec/containers/0/name}

  - path: relay.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity=relay

  # per-pod needs no patch. Its StatefulSet declares the claim itself, because a
  # patch would replace the claims that are already there.
  - path: shared-identity.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-identity=shared

  - path: forward-proxy.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-mode=forward-proxy

  - path: audit-stdout.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-audit=stdout

  - path: audit-volume.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|ReplicaSet|Job
      labelSelector: sidesign-audit=volume

  - target: {kind: ReplicaSet, labelSelector: sidesign-was=CronJob}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /apiVersion, value: batch/v1}
      - {op: replace, path: /kind, value: CronJob}
      - {op: remove, path: /metadata/labels/sidesign-was}
      - {op: move, from: /spec/template, path: /spec/jobTemplate/spec/template}

  - target: {kind: ReplicaSet, labelSelector: sidesign-was=Pod}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /apiVersion, value: v1}
      - {op: replace, path: /kind, value: Pod}
      - {op: remove, path: /metadata/labels/sidesign-was}
      - {op: move, from: /spec/template/spec, path: /pod}
      - {op: remove, path: /spec}
      - {op: move, from: /pod, path: /spec}
