apiVersion: batch/v1
kind: CronJob
metadata:
  name: agent
  labels: {sidesign-identity: shared, sidesign-audit: volume}
spec:
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: agent
              image: agent
              env: [{name: SETTING, valueFrom: {configMapKeyRef: {name: settings, key: setting}}}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumes: [{name: sidesign-audit, persistentVolumeClaim: {claimName: audit}}]
---
# The same name, which must not clash while the CronJob has another kind.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
  labels: {sidesign-identity: shared, sidesign-audit: stdout}
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: agent
          image: agent
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
