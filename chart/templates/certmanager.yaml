{{- if .Values.certificates.certManager.enabled }}
{{- $lifetime := toDate "2006-01-02Z07" "1970-01-01Z" | mustDateModify .Values.certificates.lifetime | unixEpoch }}
{{- if lt (atoi $lifetime) 3600 }}
{{- fail "certificates.lifetime must be at least 1h with cert-manager" }}
{{- end }}
{{- /* Durations are spelt as cert-manager writes them back, or a GitOps tool would see a difference. */}}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" "bursar-ca" }}
{{- /* A CA that outlives the serving certificates, so that a renewal does not have to race a new caBundle. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "bursar.metadata" (list . "bursar-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "bursar.metadata" (list . "bursar-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: bursar-ca
  secretName: bursar-ca
  duration: 87600h0m0s
  privateKey:
    algorithm: ECDSA
    size: 256
    rotationPolicy: Never
  issuerRef:
    name: bursar-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "bursar.metadata" (list . "bursar-ca") | nindent 2 }}
spec:
  ca:
    secretName: bursar-ca
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  secretName: bursar-tls
  dnsNames:
    - bursar.{{ .Release.Namespace }}.svc
  duration: {{ duration $lifetime }}
  privateKey:
    algorithm: ECDSA
    size: 256
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
