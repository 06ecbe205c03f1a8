apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    spec:
      initContainers:
        - name: sidesign
          volumeMounts:
            - name: sidesign-state
              mountPath: /var/lib/sidesign
              readOnly: true
      volumes:
        - name: sidesign-state
          secret:
            secretName: sidesign-keys
            # Only the sidecar mounts this. A tighter mode would need fsGroup,
            # which changes the owner of the agent's volumes too.
            defaultMode: 0444
