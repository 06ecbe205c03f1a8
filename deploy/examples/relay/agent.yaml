# An hourly agent whose pod holds no key. It needs the ConfigMap sidesign-signer: see docs/kubernetes.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: hourly-agent
  labels:
    sidesign-identity: relay
spec:
  schedule: "@hourly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false # The relay has a token of its own.
          containers:
            # Put your own image and command here.
            - name: agent
              image: buildpack-deps:bookworm-curl
              command: [sh, -c, 'curl -sS --fail-with-body --retry 5 "$ACHROMAT_BASE_URL/api/v1/agents/me"']
              env:
                - {name: ACHROMAT_BASE_URL, value: "http://127.0.0.1:8642"}
                - {name: AIGENT_BASE_URL, value: "http://127.0.0.1:8642/aigent"}
                - {name: SIDESIGN_SIDECAR_URL, value: "http://127.0.0.1:8642"}
              securityContext:
                runAsNonRoot: true
                runAsUser: 10001
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
