# A pod that already has each of the lists that the admission policy adds to.
apiVersion: v1
kind: Pod
metadata:
  name: busy
  labels: {sidesign-identity: shared, sidesign-mode: forward-proxy, sidesign-audit: volume}
  annotations: {own: kept}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 2000, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - name: migrate
      image: agent
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  containers:
    - name: other
      image: agent
      env: [{name: ACHROMAT_BASE_URL, value: "http://localhost:8642"}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - name: agent
      image: agent
      env:
        - {name: OWN, value: first}
        - {name: OWN, value: last}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: API, value: $(ACHROMAT_BASE_URL)/api/v1}
        - {name: NO_PROXY, value: achromat.ai}
      volumeMounts: [{name: work, mountPath: /work}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumes:
    - {name: work, emptyDir: {}}
    - {name: sidesign-audit, persistentVolumeClaim: {claimName: audit}}
