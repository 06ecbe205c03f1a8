apiVersion: v1
kind: Pod
metadata: {name: job-1, labels: {sidesign-identity: per-pod}}
spec:
  restartPolicy: Never
  containers: [{name: agent, env: [{name: LINGER, value: "0"}]}]
  volumes: [{name: sidesign-state, hostPath: {path: /state/job-1}}]
---
apiVersion: v1
kind: Pod
metadata: {name: job-2, labels: {sidesign-identity: per-pod}}
spec:
  restartPolicy: Never
  containers: [{name: agent, env: [{name: LINGER, value: "0"}]}]
  volumes: [{name: sidesign-state, hostPath: {path: /state/job-2}}]
---
apiVersion: v1
kind: Pod
metadata: {name: service-1, labels: {sidesign-identity: per-pod}}
spec:
  restartPolicy: Always
  containers: [{name: agent, env: [{name: LINGER, value: "86400"}]}]
  volumes: [{name: sidesign-state, hostPath: {path: /state/service-1}}]
---
apiVersion: v1
kind: Pod
metadata: {name: service-2, labels: {sidesign-identity: per-pod}}
spec:
  restartPolicy: Always
  containers: [{name: agent, env: [{name: LINGER, value: "86400"}]}]
  volumes: [{name: sidesign-state, hostPath: {path: /state/service-2}}]
---
# A neighbour that asks for most of the node, and for four minutes uses all that it can get.
apiVersion: v1
kind: Pod
metadata: {name: busy}
spec:
  restartPolicy: Never
  containers:
    - name: busy
      image: busybox:dev
      command: [/busybox, sh, -c, "for i in 1 2 3 4; do while :; do :; done & done; /busybox sleep 240"]
      resources: {requests: {cpu: 1800m}}
