{{/* The arguments of `bursar serve`, as a YAML list: for the Deployment, and for the ConfigMap that commands read. */}}
{{- define "bursar.args" }}
- serve
- --namespace={{ .Release.Namespace }}
- --listen=:{{ include "bursar.webhookPort" . }}
- --metrics-listen=:{{ include "bursar.metricsPort" . }}
- --service=bursar
- --webhook-configuration=bursar
- --certificates={{ if .Values.certificates.certManager.enabled }}external{{ else }}self{{ end }}
- --certificate-lifetime={{ .Values.certificates.lifetime }}
{{- range .Values.apiServerCIDRs }}
- --api-server-cidr={{ . }}
{{- end }}
{{- if .Values.clientCA }}
- --client-ca=/etc/bursar/client-ca/ca.crt
{{- end }}
- --policy-configmap={{ include "bursar.policyConfigMap" . }}
{{- /* The kubelet would expand $(NAME) and $$ in an argument, so a dollar goes as its JSON escape. */}}
- {{ printf "--policy-settings=%s" (.Values.policy.settings | default dict | toJson | replace "$" "\\u0024") | quote }}
- --time-zone={{ .Values.timeZone }}
- --enforcement={{ .Values.enforcement }}
- --failure-policy={{ .Values.failurePolicy }}
{{- range .Values.resourcePrefixes }}
- --resource-prefix={{ . }}
{{- end }}
- --dra={{ .Values.dra.enabled }}
{{- range .Values.dra.deviceClassSuffixes }}
- --device-class-suffix={{ . }}
{{- end }}
{{- range .Values.dra.schedulerUsers }}
- {{ printf "--scheduler-user=%s" . | quote }}
{{- end }}
{{- range $driver, $attribute := .Values.dra.partitionAttributes }}
- --partition-attribute={{ $driver }}={{ $attribute }}
{{- end }}
{{- if .Values.cozystack.enabled }}
- --cozystack
{{- end }}
- --operator-user={{ include "bursar.operatorUser" . }}
{{- range .Values.adminGroups }}
- {{ printf "--admin-group=%s" . | quote }}
{{- end }}
- --claims={{ .Values.claims.enabled }}
{{- range .Values.claims.launcherCreators }}
- {{ printf "--launcher-creator=%s" . | quote }}
{{- end }}
- --attach-grace={{ .Values.claims.attachGrace }}
- --list-grace={{ .Values.claims.listGrace }}
- --refusal-grace={{ .Values.claims.refusalGrace }}
- --reject-for={{ .Values.claims.rejectFor }}
- --starve-after={{ .Values.claims.starveAfter }}
{{- with .Values.queue }}
- --queue-starve-after={{ .starveAfter }}
- --gang-timeout={{ .gangTimeout }}
- --min-runtime={{ .minRuntime }}
- --eviction-deadline={{ .evictionDeadline }}
{{- end }}
{{- with .Values.defaultParent }}
- --default-parent={{ . }}
{{- end }}
- --usage-interval={{ .Values.usage.interval }}
- --usage-retention-months={{ int .Values.usage.retentionMonths }}
- --lost-grace={{ .Values.lostGrace }}
- --log-level={{ .Values.logLevel }}
{{- end }}
