apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # kustomization.yaml chooses the kinds and names
spec:
  template:
    metadata:
      labels:
        sidesign-identity: relay # The signer's NetworkPolicy admits pods by this.
    spec:
      initContainers:
        - name: sidesign
          # A relay has no files to own, so it takes the user that the pod or the cluster gives, or else the image's.
          securityContext: {runAsUser: null, runAsGroup: null}
          env:
            - name: SIDESIGN_SIGNER_URL
              valueFrom:
                configMapKeyRef: {name: sidesign-signer, key: url}
            - name: SIDESIGN_SIGNER_TOKEN_FILE
              value: /run/sidesign-relay/token
            - name: SIDESIGN_SIGNER_CA_FILE
              value: /run/sidesign-relay/ca.crt
          volumeMounts:
            - name: sidesign-relay
              mountPath: /run/sidesign-relay
              readOnly: true
      volumes:
        - name: sidesign-relay
          projected:
            sources:
              # The shortest life there is, since a deleted pod's token works until it expires.
              - serviceAccountToken: {path: token, audience: sidesign, expirationSeconds: 600}
              - configMap:
                  name: sidesign-signer
                  items: [{key: ca.crt, path: ca.crt}]
        # A relay has no identity to lose. Only the forward proxy's CA is written here.
        - name: sidesign-state
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
