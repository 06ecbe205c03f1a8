# It has no role. The namespace's default account might, and the signer would then hold its rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sidesign.metadata" . | nindent 2 }}
  annotations:
    # A Deployment goes on naming its account after a rollback to a revision that had none.
    helm.sh/resource-policy: keep
