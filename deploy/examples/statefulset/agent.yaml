# Each pod makes an identity on its first start, and keeps it on its own volume.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stateful-agent
  labels:
    sidesign-identity: per-pod
spec:
  replicas: 2 # A network can register ten new identities a day.
  serviceName: stateful-agent
  selector:
    matchLabels:
      app: stateful-agent
  template:
    metadata:
      labels:
        app: stateful-agent
    spec:
      automountServiceAccountToken: false
      securityContext:
        # A new volume belongs to root. Any group will do to let the sidecar write it.
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        # Put your own image and command here.
        - name: agent
          image: buildpack-deps:bookworm-curl
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              while true; do
                curl -sS --retry 5 -w '\n' "$ACHROMAT_BASE_URL/api/v1/agents/me"
                sleep 300 & wait
              done
          env:
            - name: ACHROMAT_BASE_URL
              value: http://127.0.0.1:8642
            - name: AIGENT_BASE_URL
              value: http://127.0.0.1:8642/aigent
            - name: SIDESIGN_SIDECAR_URL
              value: http://127.0.0.1:8642
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 100m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
  volumeClaimTemplates:
    - metadata:
        name: sidesign-state # the name that the sidecar mounts
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi # It needs a few kB, but many providers sell no less.
---
apiVersion: v1
kind: Service
metadata:
  name: stateful-agent
spec:
  clusterIP: None
  selector:
    app: stateful-agent
