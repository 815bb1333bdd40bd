{{- range $shard := prepend (keys .Values.shards | sortAlpha) "" }}
{{- $own := get $.Values.shards $shard | default dict }}
{{- /* It is also the name of the shard's Lease. */}}
{{- $name := printf "tenon-%s" $shard | trimSuffix "-" }}
{{- $selector := printf "{app.kubernetes.io/name: tenon, tenon.dev/lease: %s}" $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "tenon.labels" $ | nindent 4 }}
spec:
  replicas: {{ dig "replicas" $.Values.replicas $own }}
  selector:
    matchLabels: {{ $selector }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        {{- include "tenon.labels" $ | nindent 8 }}
        app.kubernetes.io/component: host
        tenon.dev/lease: {{ $name }}
        {{- with $.Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: tenon
      {{- include "tenon.pod" $ | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $selector }}
      containers:
        - {{ include "tenon.container" $ | indent 10 | trim }}
          args:
            - run
            - --listen=[::]:8080
            - --cache-dir=/cache
            - --log-format=json
            - --log-level={{ $.Values.logLevel }}
            - --lease-duration={{ $.Values.leaseDuration }}
            - --compile-memory={{ $.Values.compileMemory }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- with $.Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - name: TENON_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with $.Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: {{ include "tenon.port" $ }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz/host, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- mergeOverwrite (deepCopy ($.Values.resources | default dict)) ($own.resources | default dict) | toYaml | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            {{- with $.Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: cache
          emptyDir: {sizeLimit: 1Gi}
        {{- with $.Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if $.Values.disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "tenon.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # A host is unready while one watch is down, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $selector }}
{{- end }}
{{- end }}
