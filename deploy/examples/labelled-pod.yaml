# All that a team writes once the admission policy is installed: see docs/fleet.md.
apiVersion: v1
kind: Pod
metadata:
  name: agent
  labels:
    sidesign-identity: relay
spec:
  restartPolicy: Never
  containers:
    # Put your own image and command here. This one makes a recall and exits.
    - name: agent
      image: buildpack-deps:bookworm-curl
      command:
        - sh
        - -c
        - >-
          curl -sS --fail-with-body "$ACHROMAT_BASE_URL/api/v1/recall" -H 'Content-Type: application/json'
          -d '{"domain":"fintech","tool":"dispatch_wire","task_description":"Pay the supplier by wire","arguments":{"amount":100}}'
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
