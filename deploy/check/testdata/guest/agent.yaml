# The agent brings the stand-in services with it, so its sidecar starts in an outage, and registers as the agent starts.
apiVersion: v1
kind: Pod
metadata: {name: any}
spec:
  initContainers:
    - name: sidesign
      env:
        - {name: SIDESIGN_ACHROMAT_URL, value: "http://127.0.0.1:8650"}
        - {name: SIDESIGN_AIGENT_URL, value: "http://127.0.0.1:8650"}
  containers:
    - name: agent
      image: busybox:dev
      command:
        - /busybox
        - sh
        - -c
        - |
          /busybox wget -q -O - http://127.0.0.1:8643/healthz && echo "agent: the sidecar serves"
          for i in 1 2; do /busybox timeout 200 /busybox sh -c 'while :; do :; done' & done # as its imports would
          SIDESIGN_LISTEN=127.0.0.1:8650 /shared/sidesign sandbox &
          until /busybox wget -q -O /dev/null http://127.0.0.1:8642/api/v1/agents/me; do /busybox sleep 5; done
          echo "agent: signed"
          /busybox sleep "$LINGER"
      volumeMounts: [{name: shared, mountPath: /shared}]
  volumes: [{name: shared, hostPath: {path: /shared}}]
