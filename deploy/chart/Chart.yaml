apiVersion: v2
name: tenon
description: A Kubernetes operator whose behaviours are WebAssembly plugins
type: application
version: 0.2.0
appVersion: 0.2.0
