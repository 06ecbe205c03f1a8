# A workload that already has each of the lists that the component adds to.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: busy
  labels: {sidesign-identity: shared, sidesign-mode: forward-proxy}
spec:
  selector: {matchLabels: {app: busy}}
  template:
    metadata: {labels: {app: busy}}
    spec:
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}] # That node is never ready.
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: migrate
          image: agent
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: agent
          image: agent
          command: [curl, -sS, "https://mom.achromat.ai/api/v1/agents/me"]
          # The component must replace this NO_PROXY, which would send both of Achromat's names around the sidecar.
          env: [{name: OWN, value: kept}, {name: NO_PROXY, value: achromat.ai}]
          volumeMounts: [{name: work, mountPath: /work}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: work, emptyDir: {}}]
---
# A DaemonSet gets no pod without a node.
apiVersion: v1
kind: Node
metadata: {name: check}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bystander}
spec:
  replicas: 0
  selector: {matchLabels: {app: bystander}}
  template:
    metadata: {labels: {app: bystander}}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: agent
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
