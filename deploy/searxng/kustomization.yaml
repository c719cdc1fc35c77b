# Lets ../kubernetes share the settings that compose.yaml mounts.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: searxng
    files: [settings.yml]
