# Change the host, the class and the issuer. Set the controller not to buffer responses, and to wait longer
# than TOOL_TIMEOUT_SECONDS for one. /health and /metrics stay inside the cluster.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: relay
  namespace: searxng-relay
  annotations:
    cert-manager.io/cluster-issuer: letsencrypt
spec:
  ingressClassName: traefik
  tls:
    - hosts: [relay.example.com]
      secretName: relay-tls
  rules:
    - host: relay.example.com
      http:
        paths:
          - path: /mcp
            pathType: Prefix
            backend: &relay
              service: {name: relay, port: {name: http}}
          - {path: /fence/public-key, pathType: Exact, backend: *relay}
          - {path: /.well-known/oauth-protected-resource, pathType: Prefix, backend: *relay}
