# docs/operating/kubernetes.md says how to apply this. lagline.yaml is rendered from the chart by `render`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, lagline.yaml]
images:
  - {name: lagline, newName: lagline, newTag: 0.1.0}
