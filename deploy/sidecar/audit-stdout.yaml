apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    spec:
      initContainers:
        - name: sidesign
          env:
            - name: SIDESIGN_AUDIT_FILE
              value: "-"
