# Teaches Argo CD a Plugin's health:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.tenon.dev_Plugin: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, current, stalled = conditions.Ready, conditions.UpToDate, conditions.Stalled
    if status.observedGeneration ~= obj.metadata.generation or ready == nil or current == nil then
      return {status = "Progressing", message = "No host has seen this spec yet"}
    elseif ready.reason == "Suspended" then
      return {status = "Suspended", message = ready.message}
    elseif stalled ~= nil and stalled.status == "True" then
      return {status = "Degraded", message = stalled.message}
    elseif ready.status ~= "True" then
      return {status = "Progressing", message = ready.message}
    elseif current.status ~= "True" then
      return {status = "Progressing", message = current.message}
    end
    return {status = "Healthy", message = ready.message}
