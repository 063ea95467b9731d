apiVersion: v1
kind: Service
metadata:
  {{- include "bursar.metadata" (list . "bursar") | nindent 2 }}
spec:
  selector:
    {{- include "bursar.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.service.port }}
      targetPort: webhook
    - name: metrics
      port: 8080
      targetPort: metrics
