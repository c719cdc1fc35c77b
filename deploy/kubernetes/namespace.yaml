apiVersion: v1
kind: Namespace
metadata:
  name: searxng-relay
  labels:
    pod-security.kubernetes.io/enforce: restricted
