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
    # Put your own image and command here. This one waits, so that you can try calls with kubectl exec.
    - name: agent
      image: buildpack-deps:bookworm-curl
      command: [sleep, infinity]
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
