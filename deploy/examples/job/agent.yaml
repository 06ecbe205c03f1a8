# The Job completes when the agent does: the kubelet then stops the sidecar.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent-job
  labels:
    sidesign-identity: shared
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        # Put your own image and command here.
        - name: agent
          image: buildpack-deps:bookworm-curl
          command:
            - sh
            - -c
            - curl -sS --fail-with-body --retry 5 "$ACHROMAT_BASE_URL/api/v1/agents/me"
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
