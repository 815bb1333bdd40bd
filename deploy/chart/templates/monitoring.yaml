apiVersion: v1
kind: Service
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # An unready host's metrics are the ones that say what is wrong.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tenon, app.kubernetes.io/component: host}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tenon.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tenon}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_label_tenon_dev_lease], targetLabel: lease}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: tenon
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tenon.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- $page := "troubleshooting.md#alerts" }}
{{- $runbook := printf "%s/%s" (.Values.prometheusRule.manualUrl | default "docs" | trimSuffix "/") $page | quote }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | replace (print "docs/" $page) $runbook | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tenon-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tenon.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tenon.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
