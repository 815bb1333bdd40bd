ConfigMap/far/distant: deleted
ConfigMap/far/distant-spare: deleted
ConfigMap/near: deleted
ConfigMap/once: deleted
ConfigMap/sealed: deleted
Deployment/main: deleted
Relic/main: deleted
Service/main: deleted
