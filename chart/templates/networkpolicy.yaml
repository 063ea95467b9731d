{{- if .Values.networkPolicy.enabled }}
{{- if not .Values.networkPolicy.webhookFrom }}
{{- fail "networkPolicy.webhookFrom must list the API servers, as in [{ipBlock: {cidr: 10.0.0.0/28}}]: an empty list would let everyone in" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "bursar.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 9443
      from:
        {{- toYaml .Values.networkPolicy.webhookFrom | nindent 8 }}
    - ports:
        - port: 8080
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
