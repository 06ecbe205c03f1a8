# This directory is a chart as well as a kustomize component, so that the admission
# policy in templates/ is made from the component's own patches.
apiVersion: v2
name: sidesign-sidecar
description: An admission policy that gives every labelled pod the sidesign sidecar
type: application
version: 0.2.0
