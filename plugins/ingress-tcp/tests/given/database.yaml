{apiVersion: coredb.io/v1alpha1, kind: CoreDB, metadata: {name: db}, spec: {}}
