apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    spec:
      containers:
        - name: sidesign-first # kustomization.yaml lends this name to the first container
          env:
            - name: SIDESIGN_SIDECAR_URL
              value: http://127.0.0.1:8642
              valueFrom: null
