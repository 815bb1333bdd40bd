apiVersion: examples.tenon.dev/v1
kind: Site
metadata:
  name: blog
spec:
  pages: {home: Welcome, about: Who we are}
