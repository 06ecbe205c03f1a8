apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
components:
  - ../../sidecar
images:
  - name: sidesign
    newName: sidesign # where you pushed it
    newTag: dev
