# Replicas that share one identity, from the Secret sidesign-keys.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels:
    sidesign-identity: shared
spec:
  replicas: 2
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      automountServiceAccountToken: false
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
