{{- /*
Renders nothing, and fails if someone else has the gpu.cozystack.io kinds: two controllers would bind the same claims.
With a cluster to ask, a CRD is ours if it has our label and no other release has taken it over, as in
core/cli/shared/crds.c. With --api-versions alone, the group is ours if bursar.dev is served beside it.
*/ -}}
{{- $found := false }}
{{- $evidence := "" }}
{{- range list "gpudevices" "gpuclaims" "gpuclasses" }}
{{- with (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (printf "%s.gpu.cozystack.io" .)).metadata }}
{{- $found = true }}
{{- $release := dig "annotations" "meta.helm.sh/release-name" "" . }}
{{- if and $release (ne $release (dig "labels" "app.kubernetes.io/instance" "" .)) }}
{{- $evidence = printf "the CRD %s belongs to the Helm release %s" .name $release }}
{{- else if ne "bursar" (dig "labels" "app.kubernetes.io/name" "" .) }}
{{- $evidence = printf "the CRD %s was not installed by bursar" .name }}
{{- end }}
{{- end }}
{{- end }}
{{- $served := printf " %s" (join " " .Capabilities.APIVersions) }}
{{- if and (not $found) (contains " gpu.cozystack.io/" $served) (not (contains " bursar.dev/" $served)) }}
{{- $evidence = "the cluster serves that group, and not bursar.dev" }}
{{- end }}
{{- with $evidence }}
{{- fail (printf "Another controller, probably Cozystack's own, has the gpu.cozystack.io kinds: %s. bursar would fight it over the same classes and claims, so nothing was changed. To use bursar instead, remove that controller and its CRDs first." .) }}
{{- end }}
