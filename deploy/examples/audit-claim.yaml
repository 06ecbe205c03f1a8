# The volume for the signer's audit files: see docs/fleet.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sidesign-audit
  namespace: sidesign
spec:
  # The old and the new pod of a rollout overlap, perhaps on two nodes. Add a storageClassName
  # if the default class lacks this mode. On a cluster of one node, ReadWriteOnce will do.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
