{{- if .Values.certificates.certManager.enabled }}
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
  duration: 87600h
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
  duration: {{ .Values.certificates.lifetime }}
  privateKey:
    algorithm: ECDSA
    size: 256
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
