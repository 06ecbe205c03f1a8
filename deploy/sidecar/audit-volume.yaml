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
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # A file for each pod, because not every shared volume can lock across nodes.
            - name: SIDESIGN_AUDIT_FILE
              value: /var/log/sidesign/$(POD_NAME).jsonl
          volumeMounts:
            # The workload declares this volume, and an fsGroup that lets the sidecar write to it.
            - name: sidesign-audit
              mountPath: /var/log/sidesign
