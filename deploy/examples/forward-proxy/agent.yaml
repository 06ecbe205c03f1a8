# An agent that calls the services by their real names, through HTTPS_PROXY.
# Achromat has two, achromat.ai and mom.achromat.ai, and either works.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: proxied-agent
  labels:
    sidesign-identity: shared
    sidesign-mode: forward-proxy
spec:
  replicas: 1
  selector:
    matchLabels:
      app: proxied-agent
  template:
    metadata:
      labels:
        app: proxied-agent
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
                curl -sS --retry 5 -w '\n' "https://achromat.ai/api/v1/agents/me"
                sleep 300 & wait
              done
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
